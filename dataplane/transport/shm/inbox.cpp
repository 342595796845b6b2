#include "transport/shm/inbox.hpp"

#include <algorithm>

namespace farside::shm {

Inbox::Inbox(std::span<Mailbox> mailboxes, int self, Lane lane)
    : mailboxes_(mailboxes),
      space_(mailboxes.data()),
      memory_(&mailboxes[self].lanes[index_of(lane)]),
      queue_(memory_->queue, space_) {}

bool Inbox::obey(const Cell& notice) noexcept {
  const std::uint16_t number = notice.envelope.handler;
  if (notice.kind == Cell::Kind::kOpenRing) {
    open_[open_count_++] = {RingReader(memory_->rings[number]), notice.sender, number};
    return true;
  }
  OpenRing& ring = *std::find_if(open_.begin(), open_.end(),
                                 [number](const OpenRing& open) { return open.number == number; });
  // What is in the ring was sent before what follows this notice in the queue.
  if (ring.reader.front() != nullptr) return false;
  ring.reader.tell_position();
  ring = open_[--open_count_];
  memory_->rings_taken.fetch_and(~(1U << number), std::memory_order_release);
  return true;
}

}  // namespace farside::shm
