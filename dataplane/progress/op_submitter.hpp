#pragma once

#include <farside/request.hpp>

#include "progress/engine.hpp"

namespace farside {

/// An operation in the queue of a rank on another host.
struct Submitted {
  OpQueue* queue = nullptr;
  int rank = 0;
  SeqNo seq = 0;
};

/// The application's side of the peers' `OpQueue`s: it adds operations, waits for room and for
/// completion, and turns a failed operation's status into an exception.
class OpSubmitter {
 public:
  explicit OpSubmitter(ProgressEngine& engine) : engine_(engine) {}

  /// Adds `operation` to that rank's queue, once `admit(peer)` agrees. With `more_follows` it stays
  /// in the open frame for the caller's next one.
  template <class Operation, class Admit>
  Submitted submit(int rank, Operation&& operation, const Admit& admit, bool more_follows = false) {
    Submitted result;
    with_room(rank, [&] {
      return (result = try_submit(rank, operation, admit, more_follows)).queue != nullptr;
    });
    return result;
  }

  /// The result has no queue where `submit` would wait.
  template <class Operation, class Admit>
  Submitted try_submit(int rank, Operation&& operation, const Admit& admit,
                       bool more_follows = false) {
    Network& network = *engine_.network();
    const Network::Lock held = network.lock();
    if (network.halted()) return {};
    Peer& peer = network.peer(rank);
    if (peer.queue.full() || network.holds_back(peer) || !admit(peer)) return {};
    const SeqNo seq = peer.queue.submit(operation);
    more_follows ? network.keep_active(peer) : network.send_soon(peer);
    return {&peer.queue, rank, seq};
  }

  /// Whether an operation that `admits(peer)` would be sent at once.
  template <class Admits>
  bool has_room(int rank, const Admits& admits) const {
    Network& network = *engine_.network();
    const Network::Lock held = network.lock();
    if (network.halted()) return true;
    const Peer& peer = network.peer(rank);
    return peer.failed() || (peer.queue.idle() && !network.holds_back(peer) && admits(peer));
  }

  /// Repeats `attempt`, which needs room at `rank`, until it succeeds.
  template <class Attempt>
  void with_room(int rank, const Attempt& attempt) {
    if (attempt()) [[likely]]
      return;
    engine_.status().back_pressure_stalls.add_concurrently(1);
    engine_.wait(wait_for(telemetry::WaitCause::kBackPressure, rank), attempt);
  }

  // These throw if the operation has failed.

  void wait_sent(const Submitted& operation) {
    with_room(operation.rank, [&] { return operation.queue->sent(operation.seq); });
    check_status(operation, false);
  }
  /// With `is_flush`, also for an earlier operation whose failure is unreported.
  void wait_completed(const Submitted& operation, bool is_flush = false) {
    engine_.wait(wait_for(telemetry::WaitCause::kCompletion, operation.rank),
                 [&] { return operation.queue->completed(operation.seq); });
    check_status(operation, is_flush);
  }
  /// Without `completed`, it asks only whether the operation has been sent.
  bool test(const Submitted& operation, bool completed, bool is_flush, core::Polling polling) {
    const auto is_done = [&] {
      return completed ? operation.queue->completed(operation.seq)
                       : operation.queue->sent(operation.seq);
    };
    if (polling == core::Polling::kOnce && !is_done()) engine_.poll();
    if (!is_done()) return false;
    if (!operation.queue->failures().any()) [[likely]]
      return true;
    const std::optional<Error> error = take_status(operation, is_flush);
    if (error && !ProgressEngine::awaits_cause(*error)) engine_.raise(*error, {});
    return !error;
  }
  /// For an operation that nobody waits for: throws if it is known to have failed.
  void check_status(const Submitted& operation, bool is_flush) {
    if (operation.queue->failures().any()) [[unlikely]]
      raise_failure(operation, is_flush);
  }
  /// Handles no request, and leaves the operation's status for later.
  void wait_quietly(const Submitted& operation) {
    Wait wait = wait_for(telemetry::WaitCause::kCompletion, operation.rank);
    wait.handles_requests = false;
    engine_.wait(wait, [&] { return operation.queue->completed(operation.seq); });
  }

 private:
  /// Handlers do not nest, but for replies' handlers inside a reply that must wait.
  static Wait wait_for(telemetry::WaitCause cause, int rank) noexcept {
    return {.cause = cause,
            .subject = static_cast<std::uint64_t>(rank),
            .handles_requests = detail::restrictions == 0};
  }

  [[gnu::cold, gnu::noinline]] void raise_failure(const Submitted& operation, bool is_flush) {
    if (const std::optional<Error> error = take_status(operation, is_flush)) {
      engine_.raise(*error, wait_for(telemetry::WaitCause::kCompletion, operation.rank));
    }
  }

  std::optional<Error> take_status(const Submitted& operation, bool is_flush) {
    const Network::Lock held = engine_.network()->lock();
    OpFailures& failures = operation.queue->failures();
    return is_flush ? failures.take_up_to(operation.seq) : failures.take(operation.seq);
  }

  ProgressEngine& engine_;
};

}  // namespace farside
