#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/clock.hpp"
#include "base/sparse_table.hpp"
#include "progress/progress_owner.hpp"
#include "protocol/coalescer.hpp"
#include "protocol/peer.hpp"
#include "session/session_table.hpp"
#include "transport/shm/doorbell.hpp"

namespace farside {

/// This rank's peers on other hosts, and the progress on them, which the application's threads and
/// the helper thread share under one lock. No user's code runs under that lock. Its holder sleeps
/// for nothing, but may spin and yield a few times for a stripe's lock (see `StripeGuard`).
class Network final : SessionTable::Listener {
 public:
  using Lock = std::unique_lock<std::mutex>;

  struct Parts {
    SessionTable::Options sessions;
    /// Rung whenever progress may have ended a wait.
    Doorbell& doorbell;
    /// Called once for a peer that has failed, with the lock held, after its operations have been
    /// completed. Whether the job goes on is its decision.
    std::function<void(const Peer&)> on_peer_failed;
    /// The error for a rank that is lost, with which there must be no connection.
    std::function<std::optional<Error>(int rank)> loss_of = [](int) { return std::nullopt; };
  };
  explicit Network(Parts parts);
  ~Network();

  /// Add handlers before the helper thread starts. They run with the lock held, on any thread.
  RecordRouter& router() noexcept { return context_.router; }

  /// What a rank's traffic counts as. It needs no lock.
  [[nodiscard]] telemetry::Route route_to(int rank) const noexcept {
    const telemetry::Route route = connections_[rank].route();
    return route != telemetry::Route::kSharedMemory ? route : usual_route_;
  }
  [[nodiscard]] telemetry::Route usual_route() const noexcept { return usual_route_; }

  /// For the application's threads.
  [[nodiscard]] Lock lock() {
    Lock held(mutex_, std::try_to_lock);
    if (!held) [[unlikely]]
      wait_for(held);
    return held;
  }

  // These need the lock.

  SessionTable& sessions() noexcept { return sessions_; }
  /// Connects on first use. The reference lasts as long as the network.
  Peer& peer(int rank) {
    Peer* known = connected_peer(rank);
    return known != nullptr ? *known : connect(rank);
  }
  [[nodiscard]] Peer* connected_peer(int rank) const noexcept {
    const std::unique_ptr<Peer>* entry = peers_.find(rank);
    return entry != nullptr ? entry->get() : nullptr;
  }
  /// Whether the program must wait before it gives the peer more, which bounds what it has queued
  /// for all those that have no link.
  [[nodiscard]] bool holds_back(const Peer& peer) const noexcept {
    return sessions_.is_congested() && !peer.failed() && peer.state() != Connection::State::kUp;
  }
  /// The peer that has had operation `seq`, which may be one that `renew_lost_peers` has replaced.
  Peer& peer_of(int rank, SeqNo seq);
  /// Gives these ranks new peers in place of lost ones, since `loss_of` has changed.
  void renew_lost_peers(std::span<const int> sorted_ranks);
  [[nodiscard]] const std::vector<Peer*>& connected() const noexcept { return connected_; }
  [[nodiscard]] bool halted() const noexcept { return halted_; }
  [[nodiscard]] const ProgressOwner& owner() const noexcept { return owner_; }

  /// After the application has given the peer an operation: sends it now, or soon with others.
  void send_soon(Peer& peer) {
    coalescer_.note_operation();
    if (!coalescer_.coalescing() || !peer.active ||
        peer.writer.open_bytes() >= Coalescer::kBatchBytes) [[unlikely]] {
      send_or_coalesce(peer);
    }
  }
  /// In place of `send_soon`, for an operation that another to the same peer follows at once.
  void keep_active(Peer& peer) {
    if (!std::exchange(peer.active, true)) active_.push_back(&peer);
  }
  /// Sends the peer's open frame. Also for record handlers.
  void send_now(Peer& peer);

  // These take the lock.

  /// Makes progress for the application. `waiting` says that it has nothing more to add for now.
  bool poll(bool waiting);
  /// Sends the operations that are being coalesced, if there are any.
  void send_coalesced() {
    if (has_coalesced_.load(std::memory_order_relaxed)) poll(true);
  }
  /// Closes the peers for which `loss_of` has an error. Nothing more of theirs is applied.
  void close_lost_peers();
  /// An address has come.
  void resume_dials();
  /// The application is about to sleep.
  void hand_over();

  /// For the helper thread, when `helper_fd()` is readable. True if it should call again at once.
  bool serve();
  [[nodiscard]] int helper_fd() const noexcept { return owner_.fd(); }

  /// Ends all progress, so that no borrowed buffer is touched any more.
  void halt();

 private:
  void on_incoming(int peer) noexcept override;
  void on_tick_needed() noexcept override { owner_.remind_helper(now_()); }
  void on_change(Peer& peer);

  void wait_for(Lock& held);
  Peer& connect(int rank);
  void send_or_coalesce(Peer& peer);
  bool progress(bool send_all, std::uint64_t now);
  bool advance_peers(bool send_all);
  bool resume_held_records();
  void close_failed_peers();
  /// Gives the transport to the helper thread if nothing is left to do. Else false.
  bool try_hand_over();

  std::uint64_t (*now_)() noexcept;
  std::span<const telemetry::PeerConnection> connections_;
  SessionTable sessions_;
  telemetry::Route usual_route_;
  Doorbell& doorbell_;
  std::function<void(const Peer&)> on_peer_failed_;
  std::function<std::optional<Error>(int)> loss_of_;

  std::mutex mutex_;
  /// Tells the helper to let go of the lock, which is not fair.
  std::atomic<int> application_waiting_ = 0;
  std::atomic<bool> has_coalesced_ = false;

  ProgressOwner owner_;
  Coalescer coalescer_;
  bool halted_ = false;
  PeerContext context_;
  std::vector<Peer*> connected_;
  /// The peers that need `advance`, which include all with `has_work()`.
  std::vector<Peer*> active_;
  /// Those that have held records, and the time of the next attempt at those.
  std::vector<Peer*> holding_;
  std::uint64_t next_resumption_ns_ = 0;
  /// Those that have failed. The first `closed_count_` have been closed.
  std::vector<Peer*> failed_;
  std::size_t closed_count_ = 0;
  /// By rank.
  SparseTable<std::unique_ptr<Peer>> peers_;
  /// Those that have been replaced, the oldest first. Requests may still name their operations.
  std::vector<std::unique_ptr<Peer>> former_peers_;
};

}  // namespace farside
