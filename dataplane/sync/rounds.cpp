#include "sync/rounds.hpp"

#include <algorithm>
#include <bit>

namespace farside {

std::size_t Rounds::shared_bytes(int size) { return sizeof(Shared) + 2 * sizeof(Entry) * size; }

Rounds::Rounds(Engine& engine, RoundRouter& router, const Membership& members, std::uint64_t team,
               std::byte* shared)
    : engine_(engine),
      router_(router),
      members_(members),
      placement_(members.placement()),
      team_(team),
      shared_(*reinterpret_cast<Shared*>(shared)),
      released_(placement_.neighbours().size() <= 4 ? shared_.released_near : shared_.released_far),
      local_count_(static_cast<std::uint32_t>(placement_.neighbours().size())),
      steps_(static_cast<int>(std::bit_width(static_cast<unsigned>(placement_.node_count() - 1)))) {
  static_assert(host::kMaxJobSize <= 1 << kMaxSteps);
  for (const int rank : placement_.neighbours()) {
    doorbells_.push_back(&engine.doorbell_of(members.job_rank(rank)));
  }
  router.add(team, *this);
}

void Rounds::set_entry(const Entry& entry) {
  table(number_ + 1)[placement_.position_of(placement_.rank())] = entry;
}

void Rounds::leave_note(std::uint64_t note) {
  std::uint64_t seen = shared_.notes.load(std::memory_order_relaxed);
  std::uint64_t merged = 0;
  do {
    merged = kPresent | (seen == 0 ? note : Note::merge(seen, note));
  } while (merged != seen &&
           !shared_.notes.compare_exchange_weak(seen, merged, std::memory_order_relaxed));
}

void Rounds::complete_node(std::uint64_t noted) {
  // No rank of this node touches these again before the release.
  shared_.arrived.store(0, std::memory_order_relaxed);
  std::uint64_t note = 0;
  if (noted != 0) {
    note = shared_.notes.exchange(0, std::memory_order_relaxed) & kNoteMask;
    if (noted != local_count_) note = Note::merge(note, 0);
  }
  if (steps_ == 0) return release(number_, note);
  const Network::Lock held = engine_.network()->lock();
  disseminate(number_, 0, note);
}

void Rounds::disseminate(std::uint64_t round, int step, std::uint64_t note) {
  for (; step < steps_; ++step) {
    send_step(round, step, note);
    const std::optional<std::uint64_t> merged = pass_gate(round, step, note);
    if (!merged) return;
    note = *merged;
  }
  release(round, note);
}

std::optional<std::uint64_t> Rounds::pass_gate(std::uint64_t round, int step, std::uint64_t note) {
  std::atomic<std::uint64_t>& gate = shared_.gates[round % 2][step];
  // Hands the entries that the first has written or seen to the second.
  const std::uint64_t other = gate.exchange(kPresent | note, std::memory_order_acq_rel);
  if (other == 0) return std::nullopt;
  gate.store(0, std::memory_order_relaxed);
  return Note::merge(note, other);
}

void Rounds::send_step(std::uint64_t round, int step, std::uint64_t note) {
  Network& network = *engine_.network();
  const int nodes = placement_.node_count();
  const int node = placement_.node();
  const int distance = 1 << step;
  Peer& peer = network.peer(members_.job_rank(placement_.leader_of((node + distance) % nodes)));
  StepHeader header{
      .team = team_, .round = round, .note = note, .step = static_cast<std::uint16_t>(step)};

  if (Note::unpack(note).gathers) {
    // The receiver lacks the entries of this many nodes, up to and including this one.
    const int first_node = (node - std::min(distance, nodes - distance) + 1 + nodes) % nodes;
    const int end = placement_.first_position_of(node + 1);
    int position = placement_.first_position_of(first_node);
    while (position != end) {
      if (position == placement_.size()) position = 0;
      const int count = std::min<int>((position < end ? end : placement_.size()) - position,
                                      kChunkBytes / sizeof(Entry));
      header.first_position = position;
      peer.link.add(RecordKind::kRound, bytes_of(header),
                    std::as_bytes(std::span(table(round) + position, count)));
      position += count;
    }
  }
  header.is_last = 1;
  peer.link.add(RecordKind::kRound, bytes_of(header));
  network.send_now(peer);
}

void Rounds::on_step(const StepHeader& header, Bytes entries) {
  if (header.step >= steps_ ||
      header.first_position * sizeof(Entry) + entries.size() > placement_.size() * sizeof(Entry)) {
    fail_malformed("a barrier step that its team does not have");
  }
  copy_bytes(reinterpret_cast<std::byte*>(table(header.round) + header.first_position), entries);
  if (header.is_last == 0) return;
  if (const auto merged = pass_gate(header.round, header.step, header.note & kNoteMask)) {
    disseminate(header.round, header.step + 1, *merged);
  }
}

void Rounds::release(std::uint64_t round, std::uint64_t note) {
  released_.store(round << Note::kBits | note, std::memory_order_release);
  ring_neighbours();
}

}  // namespace farside
