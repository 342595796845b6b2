#include "am/am_sender.hpp"

namespace farside {

AmSender::AmSender(ProgressEngine& engine, std::uint64_t deferred_limit)
    : engine_(engine),
      placement_(engine.placement()),
      outboxes_{shm::Outbox(engine.mailboxes(), placement_.local_index(), Lane::kRequest),
                shm::Outbox(engine.mailboxes(), placement_.local_index(), Lane::kReply)},
      first_local_(placement_.neighbours().front()),
      local_traffic_{&engine.status().traffic_of(telemetry::Route::kSharedMemory,
                                                 telemetry::Operation::kRequest),
                     &engine.status().traffic_of(telemetry::Route::kSharedMemory,
                                                 telemetry::Operation::kReply)},
      deferred_(*this, engine, deferred_limit) {
  const std::span<const int> neighbours = placement_.neighbours();
  if (!engine.several_threads() && !engine.log().on() &&
      neighbours.back() - first_local_ + 1 == std::ssize(neighbours)) {
    local_count_ = ring_ranks_ = static_cast<std::uint32_t>(neighbours.size());
  }
}

bool AmSender::has_room(Lane lane, int rank, std::size_t bytes) {
  check_rank(rank);
  // The arguments may be padded, and a long message has a `LongTarget` for its payload.
  const Envelope envelope{
      .payload_bytes = static_cast<std::uint32_t>(
          std::min(bytes + Envelope::kAlignment + sizeof(LongTarget), Envelope::kMaxBodyBytes))};
  if (const int neighbour = placement_.local_index(rank); neighbour >= 0) {
    const ProgressEngine::Lock held = engine_.lock();
    shm::Outbox& outbox = outboxes_[index_of(lane)];
    // A message that is smaller than this bound may take a ring, where the bound takes a cell.
    constexpr std::uint32_t kForRing = shm::Ring::kMaxBodyBytes;
    const bool may_take_either =
        envelope.payload_bytes > kForRing && bytes <= kForRing + Envelope::kAlignment;
    return outbox.has_room(neighbour, envelope) &&
           (!may_take_either || outbox.has_room(neighbour, {.payload_bytes = kForRing}));
  }
  return submitter_.has_room(
      rank, [&](const Peer& peer) { return RemoteInbox::has_credit(peer, lane, envelope); });
}

}  // namespace farside
