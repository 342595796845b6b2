#pragma once

#include <array>

#include "am/deferred_messages.hpp"
#include "progress/op_submitter.hpp"
#include "progress/remote_inbox.hpp"
#include "transport/shm/outbox.hpp"

namespace farside {

/// Routes active messages to their targets, and waits where there is no room for them.
class AmSender {
 public:
  AmSender(ProgressEngine& engine, std::uint64_t deferred_limit);

  [[nodiscard]] ProgressEngine& engine() const noexcept { return engine_; }
  [[nodiscard]] DeferredMessages& deferred() noexcept { return deferred_; }

  /// Whether a message's `write` refers to anything, or carries all that it writes.
  enum class Writer { kBorrows, kOwns };

  /// Throws unless `rank` is one of the job's.
  void check_rank(int rank) const {
    if (!is_local(rank)) [[unlikely]]
      placement_.check_rank(rank, "a message");
  }

  /// Sends a message whose body `write(body)` fills in, at an address of any alignment. `bytes` is
  /// what counts as its traffic.
  template <Lane Which, Writer Kind = Writer::kBorrows, class Write>
  [[gnu::always_inline]] void send(int rank, Envelope envelope, std::uint64_t bytes, Write write) {
    if (!try_ring<Which>(rank, envelope, bytes, write)) [[unlikely]] {
      // A `write` that does not fit in registers would be copied, with a stall for each part.
      if (sizeof write > 16 && placement_.local_index(rank) < 0) {
        return send_remote<Which, Kind>(rank, envelope, bytes, write);
      }
      send_otherwise<Which, Kind>(rank, envelope, bytes, write);
    }
  }

  /// The common case of `send`, or false. It makes no call but a last one, so its caller need save
  /// no registers. That counts in a flood: stores leave the core in order, and the fewer each
  /// message takes, the more cache lines are on their way at once.
  template <Lane Which, class Write>
  [[gnu::always_inline]] bool try_ring(int rank, Envelope envelope, std::uint64_t bytes,
                                       Write write) {
    const auto write_and_count = [&](std::byte * body) __attribute__((always_inline)) {
      engine_.peer_counts(rank).sent[index_of(Which)].add(1);
      local_traffic_[index_of(Which)]->count(bytes);
      write(body);
      engine_.order_for_sanitizer();
    };
    return is_local(rank) &&
           outboxes_[index_of(Which)].try_ring(rank - first_local_, envelope, write_and_count);
  }

  /// `send` for a handler, which must not wait for room. `deferred().check_room` comes first.
  template <class Write>
  void send_or_defer(Lane lane, int rank, Envelope envelope, const Write& write) {
    if (deferred_.has_any_for(rank, lane) ||
        !try_send(lane, rank, envelope, envelope.payload_bytes, write)) {
      write(deferred_.add(rank, lane, envelope));
    }
  }

  /// `send` that does not wait. False, with nothing sent, where `send` would.
  template <class Write>
  bool try_send(Lane lane, int rank, Envelope envelope, std::uint64_t bytes, const Write& write) {
    const int neighbour = placement_.local_index(rank);
    // Before the receiver can have it.
    const std::uint64_t sent_ns = engine_.log().on() ? monotonic_ns() : 0;
    if (neighbour >= 0) {
      const ProgressEngine::Lock held = engine_.lock();
      if (!outboxes_[index_of(lane)].try_send(neighbour, envelope, write)) return false;
    } else if (!submitter_
                    .try_submit(rank, RemoteInbox::message_operation(lane, envelope, write),
                                [&](Peer& peer) {
                                  return peer.queue.idle() && peer.queue.may_send(0) &&
                                         RemoteInbox::take_credit(peer, lane, envelope);
                                })
                    .queue) {
      return false;
    }
    if (sent_ns != 0) engine_.log().note_sent(rank, envelope.handler, sent_ns);
    count(neighbour >= 0 ? telemetry::Route::kSharedMemory : engine_.route_to(rank), lane, rank,
          bytes);
    return true;
  }

  /// `try_ring` knows nothing of deferred messages, so it is turned off while there are any.
  void allow_rings(bool allowed) noexcept {
    if (ring_ranks_ != 0) local_count_ = allowed ? ring_ranks_ : 0;
  }

  /// Whether `send` could do without a wait, for a body of up to `bytes`.
  bool has_room(Lane lane, int rank, std::size_t bytes);

  /// How many messages this rank has sent.
  [[nodiscard]] std::uint64_t sent(Lane lane) const noexcept {
    std::uint64_t count = 0;
    for (const auto& route : engine_.status().traffic) {
      count += route[static_cast<std::size_t>(operation_of(lane))].operations.get();
    }
    return count;
  }

 private:
  static constexpr telemetry::Operation operation_of(Lane lane) {
    return lane == Lane::kRequest ? telemetry::Operation::kRequest : telemetry::Operation::kReply;
  }

  void count(telemetry::Route route, Lane lane, int rank, std::uint64_t bytes) const noexcept {
    engine_.count(route, operation_of(lane), bytes);
    if (route != telemetry::Route::kSharedMemory || engine_.counts_all_traffic()) {
      engine_.count_for_peer(rank, 0, bytes);
    }
    telemetry::Counter& sent = engine_.peer_counts(rank).sent[index_of(lane)];
    engine_.several_threads() ? static_cast<void>(sent.add_concurrently(1)) : sent.add(1);
  }

  [[nodiscard]] bool is_local(int rank) const noexcept {
    return static_cast<std::uint32_t>(rank) - static_cast<std::uint32_t>(first_local_) <
           local_count_;
  }

  template <Lane Which>
  void follow_deferred(int rank) {
    if (Which == Lane::kRequest && !deferred_.empty()) [[unlikely]]
      deferred_.send_all_to(rank);
  }

  template <Lane Which, Writer Kind, class Write>
  [[gnu::noinline]] void send_otherwise(int rank, Envelope envelope, std::uint64_t bytes,
                                        Write write) {
    if (placement_.local_index(rank) < 0)
      return send_remote<Which, Kind>(rank, envelope, bytes, write);
    follow_deferred<Which>(rank);
    if (engine_.log().on()) engine_.log().note_sent(rank, envelope.handler);
    submitter_.with_room(rank, [&] {
      const ProgressEngine::Lock held = engine_.lock();
      return outboxes_[index_of(Which)].try_send(placement_.local_index(rank), envelope,
                                                 [&](std::byte* body) {
                                                   write(body);
                                                   engine_.order_for_sanitizer();
                                                 });
    });
    count(telemetry::Route::kSharedMemory, Which, rank, bytes);
  }

  template <Lane Which, Writer Kind, class Write>
  [[gnu::always_inline]] void send_remote(int rank, Envelope envelope, std::uint64_t bytes,
                                          const Write& write) {
    follow_deferred<Which>(rank);
    if (engine_.log().on()) engine_.log().note_sent(rank, envelope.handler);
    const Submitted message = submitter_.submit(
        rank, RemoteInbox::message_operation(Which, envelope, write),
        [&](Peer& peer) { return RemoteInbox::take_credit(peer, Which, envelope); });
    count(engine_.route_to(rank), Which, rank, bytes);
    Kind == Writer::kBorrows ? submitter_.wait_sent(message)
                             : submitter_.check_status(message, false);
  }

  ProgressEngine& engine_;
  OpSubmitter submitter_{engine_};
  const Placement& placement_;
  std::array<shm::Outbox, kLanes> outboxes_;
  /// The ranks that take no lookup and no lock: this node's, if they are consecutive and the job
  /// has one thread and no trace.
  int first_local_;
  std::uint32_t local_count_ = 0;
  /// `local_count_` while rings are allowed.
  std::uint32_t ring_ranks_ = 0;
  std::array<telemetry::Traffic*, kLanes> local_traffic_;
  DeferredMessages deferred_;
};

}  // namespace farside
