#include "coll/dissemination_barrier.hpp"

#include <algorithm>
#include <bit>

namespace farside {

std::size_t DisseminationBarrier::shared_bytes(int size, std::size_t members_on_node) {
  return sizeof(Shared) +
         2 * sizeof(Entry) *
             std::max<std::size_t>(std::min(size, kMaxTabledRanks), members_on_node);
}

DisseminationBarrier::DisseminationBarrier(ProgressEngine& engine, StepRouter& router,
                                           const Membership& members, std::uint64_t team,
                                           std::byte* shared)
    : engine_(engine),
      router_(router),
      members_(members),
      placement_(members.placement()),
      team_(team),
      shared_(*reinterpret_cast<Shared*>(shared)),
      released_(placement_.neighbours().size() <= 4 ? shared_.released_on_count_line
                                                    : shared_.released_on_own_line),
      local_count_(static_cast<std::uint32_t>(placement_.neighbours().size())),
      steps_(static_cast<int>(std::bit_width(static_cast<unsigned>(placement_.node_count() - 1)))) {
  static_assert(bootstrap::kMaxJobSize <= 1 << kMaxSteps);
  for (const int rank : placement_.neighbours()) {
    doorbells_.push_back(&engine.doorbell_of(members.job_rank(rank)));
  }
  router.add(team, *this);
}

void DisseminationBarrier::set_entry(const Entry& entry) { table(number_ + 1)[own_place_] = entry; }

void DisseminationBarrier::merge_value(std::uint64_t value) {
  std::uint64_t seen = shared_.values.load(std::memory_order_relaxed);
  std::uint64_t merged = 0;
  do {
    merged = kPresent | (seen == 0 ? value : BarrierValue::merge(seen, value));
  } while (merged != seen &&
           !shared_.values.compare_exchange_weak(seen, merged, std::memory_order_relaxed));
}

void DisseminationBarrier::reduce_node() {
  Partial& own = shared_.partials[number_ % 2][kMaxSteps] = {};
  for (const int rank : placement_.neighbours()) {
    own.window = own.window + std::bit_cast<Totals>(entry_of(rank));
  }
}

void DisseminationBarrier::complete_node(std::uint64_t with_value) {
  // No rank of this node touches these again before the release.
  shared_.arrived.store(0, std::memory_order_relaxed);
  std::uint64_t value = 0;
  if (with_value != 0) {
    value = shared_.values.exchange(0, std::memory_order_relaxed) & kValueMask;
    if (with_value != local_count_) value = BarrierValue::merge(value, 0);
    if (BarrierValue::unpack(value).reduces) reduce_node();
  }
  if (steps_ == 0) return release(number_, value);
  const Network::Lock held = engine_.network()->lock();
  disseminate(number_, 0, value);
}

void DisseminationBarrier::disseminate(std::uint64_t round, int step, std::uint64_t value) {
  for (; step < steps_; ++step) {
    send_step(round, step, value);
    const std::optional<std::uint64_t> merged = pass_gate(round, step, value);
    if (!merged) return;
    value = *merged;
  }
  release(round, value);
}

std::optional<std::uint64_t> DisseminationBarrier::pass_gate(std::uint64_t round, int step,
                                                             std::uint64_t value) {
  std::atomic<std::uint64_t>& gate = shared_.gates[round % 2][step];
  // Hands the entries that the first has written or seen to the second.
  const std::uint64_t other = gate.exchange(kPresent | value, std::memory_order_acq_rel);
  if (other == 0) return std::nullopt;
  gate.store(0, std::memory_order_relaxed);
  const std::uint64_t merged = BarrierValue::merge(value, other);
  if (BarrierValue::unpack(merged).reduces) {
    Partial& own = shared_.partials[round % 2][kMaxSteps];
    const Partial& earlier = shared_.partials[round % 2][step];
    if ((placement_.node_count() >> step & 1) != 0) own.remainder = own.window + earlier.remainder;
    own.window = own.window + earlier.window;
  }
  return merged;
}

void DisseminationBarrier::send_step(std::uint64_t round, int step, std::uint64_t value) {
  Network& network = *engine_.network();
  const int nodes = placement_.node_count();
  const int node = placement_.node();
  const int distance = 1 << step;
  Peer& peer = network.peer(members_.job_rank(placement_.leader_of((node + distance) % nodes)));
  StepHeader header{
      .team = team_, .round = round, .value = value, .step = static_cast<std::uint16_t>(step)};

  if (BarrierValue::unpack(value).gathers && is_tabled_) {
    // The receiver lacks the entries of this many nodes, up to and including this one.
    const int first_node = (node - std::min(distance, nodes - distance) + 1 + nodes) % nodes;
    const int end = placement_.first_position_of(node + 1);
    int position = placement_.first_position_of(first_node);
    while (position != end) {
      if (position == placement_.size()) position = 0;
      const int count = std::min<int>((position < end ? end : placement_.size()) - position,
                                      kChunkBytes / sizeof(Entry));
      header.first_position = position;
      peer.writer.add(RecordKind::kBarrierStep, bytes_of(header),
                      std::as_bytes(std::span(table(round) + position, count)));
      position += count;
    }
  }
  header.is_last = 1;
  peer.writer.add(RecordKind::kBarrierStep, bytes_of(header),
                  BarrierValue::unpack(value).reduces
                      ? bytes_of(shared_.partials[round % 2][kMaxSteps])
                      : Bytes());
  network.send_now(peer);
}

void DisseminationBarrier::on_step(int source, const StepHeader& header, Bytes data) {
  const int nodes = placement_.node_count();
  const int sender = members_.rank_of(source);
  const auto round = static_cast<std::uint16_t>(header.round);
  const auto rounds_ahead = static_cast<std::uint16_t>(
      round - (released_.load(std::memory_order_relaxed) >> BarrierValue::kBits));
  const bool from_its_node =
      header.step < steps_ && sender >= 0 && placement_.local_index() == 0 &&
      (placement_.node_of(sender) + (1 << header.step)) % nodes == placement_.node();
  const bool fits = header.is_last != 0 ? data.size() <= sizeof(Partial)
                                        : header.first_position * sizeof(Entry) + data.size() <=
                                              (is_tabled_ ? table_size_ * sizeof(Entry) : 0);
  if (!from_its_node || !fits || (rounds_ahead != 1 && rounds_ahead != 2) ||
      received_[round % 2][header.step] == round) {
    fail_malformed("a barrier step that its team does not have");
  }
  if (header.is_last == 0) {
    return copy_bytes(reinterpret_cast<std::byte*>(table(header.round) + header.first_position),
                      data);
  }
  received_[round % 2][header.step] = round;
  copy_bytes(reinterpret_cast<std::byte*>(&shared_.partials[header.round % 2][header.step]), data);
  if (const auto merged = pass_gate(header.round, header.step, header.value & kValueMask)) {
    disseminate(header.round, header.step + 1, *merged);
  }
}

void DisseminationBarrier::release(std::uint64_t round, std::uint64_t value) {
  released_.store(round << BarrierValue::kBits | value, std::memory_order_release);
  ring_neighbours();
}

}  // namespace farside
