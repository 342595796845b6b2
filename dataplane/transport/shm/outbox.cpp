#include "transport/shm/outbox.hpp"

#include <bit>

namespace farside::shm {

Outbox::Outbox(std::span<Mailbox> mailboxes, int self, Lane lane)
    : mailboxes_(mailboxes),
      space_(mailboxes.data()),
      self_(self),
      lane_(index_of(lane)),
      routes_(mailboxes.size()) {
  for (std::size_t peer = 0; peer < routes_.size(); ++peer) {
    routes_[peer].doorbell = &mailboxes[peer].doorbell;
  }
}

Cell* Outbox::reserve_cell(int peer, std::size_t body_bytes) {
  Route& route = routes_[peer];
  if (route.ring && route.ring.reserve(1) == nullptr) return nullptr;
  Cell* cell = find_free_cell(body_bytes);
  return cell != nullptr ? cell : find_spare_cell(peer);
}

Cell* Outbox::find_spare_cell(int peer) {
  const auto spare = [this](std::size_t number) {
    return reinterpret_cast<Cell*>(mailboxes_[self_].lanes[lane_].spare_cells[number].data());
  };
  std::size_t free = spare_holders_.size();
  for (std::size_t number = spare_holders_.size(); number-- != 0;) {
    if (spare(number)->lent.load(std::memory_order_acquire) == 0) {
      free = number;
    } else if (spare_holders_[number] == peer) {
      return nullptr;
    }
  }
  if (free == kSpareCells.count) return nullptr;
  spare_holders_.resize(std::max(spare_holders_.size(), free + 1));
  spare_holders_[free] = peer;
  return spare(free);
}

Cell* Outbox::find_free_cell(std::size_t body_bytes) {
  std::byte* first = mailboxes_[self_].lanes[lane_].cells.data();
  std::size_t size_class = 0;
  for (; kCellClasses[size_class].bytes < sizeof(Cell) + body_bytes; ++size_class) {
    first += kCellClasses[size_class].bytes * kCellClasses[size_class].count;
  }
  const auto [bytes, count] = kCellClasses[size_class];
  // In turn, since the cell that was lent longest ago is the likeliest to be back.
  std::size_t& next = next_cell_[size_class];
  for (std::size_t tried = 0; tried < count; ++tried) {
    auto* cell = reinterpret_cast<Cell*>(first + next * bytes);
    next = next + 1 == count ? 0 : next + 1;
    if (cell->lent.load(std::memory_order_acquire) == 0) return cell;
  }
  return nullptr;
}

void Outbox::send_cell(int peer, Cell& cell, const Envelope& envelope) {
  Route& route = routes_[peer];
  if (route.ring) {
    cell.lent.store(1, std::memory_order_relaxed);
    route.ring.publish(*route.ring.reserve(1), 1, envelope, space_.link_to(cell));
    route.doorbell->ring();
    return;
  }
  enqueue(peer, cell, Cell::Kind::kMessage, envelope);
  if (++route.queued_since_review == kBusyCount) take_ring(peer);
  if (++queued_since_review_ == kReviewPeriod) return_idle_rings();
}

void Outbox::enqueue(int peer, Cell& cell, Cell::Kind kind, const Envelope& envelope) {
  cell.lent.store(1, std::memory_order_relaxed);
  cell.kind = kind;
  cell.sender = static_cast<std::uint16_t>(self_);
  cell.envelope = envelope;
  mailboxes_[peer].lanes[lane_].queue.push(space_, cell);
  routes_[peer].doorbell->ring();
}

void Outbox::take_ring(int peer) {
  Cell* notice = find_free_cell(0);
  if (notice == nullptr) return;
  LaneMemory& memory = mailboxes_[peer].lanes[lane_];
  std::uint32_t taken = memory.rings_taken.load(std::memory_order_relaxed);
  std::uint16_t number = 0;
  do {
    number = static_cast<std::uint16_t>(std::countr_one(taken));
    if (number == LaneMemory::kRings) return;
  } while (!memory.rings_taken.compare_exchange_weak(taken, taken | (1U << number),
                                                     std::memory_order_acquire));
  Route& route = routes_[peer];
  route.ring = RingWriter(memory.rings[number]);
  route.ring_number = number;
  route.position_at_review = route.ring.position() - 1;  // not idle at its first review
  enqueue(peer, *notice, Cell::Kind::kOpenRing, {.handler = number});
}

void Outbox::return_idle_rings() {
  queued_since_review_ = 0;
  for (std::size_t peer = 0; peer < routes_.size(); ++peer) {
    Route& route = routes_[peer];
    route.queued_since_review = 0;
    if (!route.ring) continue;
    const std::uint32_t position = route.ring.position();
    if (std::exchange(route.position_at_review, position) != position) continue;
    if (Cell* notice = find_free_cell(0)) {
      route.ring = RingWriter();
      enqueue(static_cast<int>(peer), *notice, Cell::Kind::kCloseRing,
              {.handler = route.ring_number});
    }
  }
}

}  // namespace farside::shm
