#pragma once

#include <array>

#include "messaging/engine.hpp"
#include "messaging/remote_inbox.hpp"
#include "transport/shm/outbox.hpp"

namespace farside {

/// Routes messages and operations to their targets, and waits where there is no room for them.
class Messenger {
 public:
  explicit Messenger(Engine& engine);

  [[nodiscard]] Engine& engine() const noexcept { return engine_; }

  /// Whether a message's `write` refers to anything, or carries all that it writes.
  enum class Writer { kBorrows, kOwns };

  /// Throws unless `rank` is one of the job's.
  void check_rank(int rank) const {
    if (!is_near(rank)) [[unlikely]]
      placement_.check_rank(rank, "a message");
  }

  /// Sends a message whose body `write(body)` fills in, at an address of any alignment. `bytes` is
  /// what counts as its traffic.
  template <Lane Which, Writer Kind = Writer::kBorrows, class Write>
  [[gnu::always_inline]] void send(int rank, Envelope envelope, std::uint64_t bytes, Write write) {
    if (!try_ring<Which>(rank, envelope, bytes, write)) [[unlikely]] {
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
      near_traffic_[index_of(Which)]->count(bytes);
      write(body);
    };
    return is_near(rank) &&
           outboxes_[index_of(Which)].try_ring(rank - first_near_, envelope, write_and_count);
  }

  /// How many messages this rank has sent.
  [[nodiscard]] std::uint64_t sent(Lane lane) const noexcept {
    host::StatusPage& status = engine_.status();
    return status.traffic_of(host::Route::kSharedMemory, operation_of(lane)).operations.get() +
           status.traffic_of(host::Route::kUcx, operation_of(lane)).operations.get();
  }

  /// An operation in a remote peer's pipeline.
  struct Submitted {
    const Pipeline* pipeline = nullptr;
    int rank = 0;
    Ticket ticket = 0;
  };

  /// Adds `operation` to the pipeline of a rank on another host, once `admit(peer)` agrees.
  /// With `more_follows` it waits to share a frame with the caller's next one.
  template <class Operation, class Admit>
  Submitted submit(int rank, Operation&& operation, const Admit& admit, bool more_follows = false) {
    Network& network = *engine_.network();
    Submitted result{.rank = rank};
    with_room(rank, [&] {
      const Network::Lock held = network.lock();
      if (network.halted()) return false;
      Peer& peer = network.peer(rank);
      if (peer.pipeline.full() || !admit(peer)) return false;
      result.pipeline = &peer.pipeline;
      result.ticket = peer.pipeline.submit(operation);
      more_follows ? network.keep_active(peer) : network.send_soon(peer);
      return true;
    });
    return result;
  }

  void wait_started(const Submitted& operation) {
    with_room(operation.rank, [&] { return operation.pipeline->started(operation.ticket); });
  }

  void wait_completed(const Submitted& operation) {
    engine_.wait(wait_for(host::WaitCause::kCompletion, operation.rank),
                 [&] { return operation.pipeline->completed(operation.ticket); });
  }

 private:
  static constexpr host::Operation operation_of(Lane lane) {
    return lane == Lane::kRequest ? host::Operation::kRequest : host::Operation::kReply;
  }

  void count(host::Route route, Lane lane, int rank, std::uint64_t bytes) const noexcept {
    engine_.count(route, operation_of(lane), bytes);
    host::Counter& sent = engine_.peer_counts(rank).sent[index_of(lane)];
    engine_.several_threads() ? static_cast<void>(sent.add_concurrently(1)) : sent.add(1);
  }

  /// Handlers do not nest, but for replies' handlers inside a reply that must wait.
  static Wait wait_for(host::WaitCause cause, int rank) noexcept {
    return {.cause = cause,
            .subject = static_cast<std::uint64_t>(rank),
            .handles_requests = detail::restrictions == 0};
  }

  /// Repeats `attempt` until it succeeds.
  template <class Attempt>
  void with_room(int rank, const Attempt& attempt) {
    if (attempt()) [[likely]]
      return;
    engine_.status().back_pressure_stalls.add_concurrently(1);
    engine_.wait(wait_for(host::WaitCause::kBackPressure, rank), attempt);
  }

  [[nodiscard]] bool is_near(int rank) const noexcept {
    return static_cast<std::uint32_t>(rank) - static_cast<std::uint32_t>(first_near_) < near_count_;
  }

  template <Lane Which, Writer Kind, class Write>
  [[gnu::noinline]] void send_otherwise(int rank, Envelope envelope, std::uint64_t bytes,
                                        Write write) {
    if (engine_.log().on()) engine_.log().note_sent(rank, envelope.handler);
    if (placement_.local_index(rank) < 0)
      return send_remote<Which, Kind>(rank, envelope, bytes, write);
    with_room(rank, [&] {
      const Engine::Lock held = engine_.lock();
      return outboxes_[index_of(Which)].try_send(placement_.local_index(rank), envelope, write);
    });
    count(host::Route::kSharedMemory, Which, rank, bytes);
  }

  template <Lane Which, Writer Kind, class Write>
  void send_remote(int rank, Envelope envelope, std::uint64_t bytes, const Write& write) {
    const Submitted message = submit(
        rank,
        [envelope, write](Pipeline& pipeline) {
          if (!pipeline.may_send(0)) return Step::kBlocked;
          write(pipeline.link().append(RemoteInbox::record_kind(Which), bytes_of(envelope),
                                       envelope.body_bytes()));
          return Step::kDone;
        },
        // Credit is taken before the pipeline, in which nothing may wait for a handler.
        [cost = RemoteInbox::cost_of(envelope)](Peer& peer) {
          std::size_t& spent = peer.credit_spent[index_of(Which)];
          if (spent + cost > RemoteInbox::kWindow) return false;
          spent += cost;
          return true;
        });
    count(host::Route::kUcx, Which, rank, bytes);
    if (Kind == Writer::kBorrows) wait_started(message);
  }

  Engine& engine_;
  const Placement& placement_;
  std::array<shm::Outbox, kLanes> outboxes_;
  /// The ranks that take no lookup and no lock: this node's, if they are consecutive and the job
  /// has one thread and no trace.
  int first_near_;
  std::uint32_t near_count_ = 0;
  std::array<host::Traffic*, kLanes> near_traffic_;
};

}  // namespace farside
