#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/doorbell.hpp"
#include "host/gathered.hpp"
#include "messaging/coalescer.hpp"
#include "messaging/lease.hpp"
#include "messaging/peer.hpp"
#include "messaging/session.hpp"
#include "transport/wire.hpp"

namespace farside {

/// This rank's connections to other hosts, and the progress on them, which the application's
/// threads and the helper thread share under one lock. That lock is never held while a user's code
/// runs or a thread waits.
class Network final : WireListener {
 public:
  using Lock = std::unique_lock<std::mutex>;
  /// Runs with the lock held, on any thread. Throws for a record that it refuses. It gets a record
  /// for which it has returned `Served::kBlocked` again, before the peer's later ones.
  using RecordHandler = std::function<Served(Peer& source, const Record& record)>;

  /// Opens the wire and exchanges addresses through the control service. Collective.
  Network(Session& session, const OpenWire& open_wire, const std::string& local_address, int rank,
          Doorbell& doorbell);

  /// Call before the helper thread starts. A handler that never blocks may return nothing.
  template <class Handler>
  void route(RecordKind kind, Handler handler) {
    handlers_[static_cast<std::size_t>(kind)] = [handler](Peer& source, const Record& record) {
      if constexpr (std::is_void_v<decltype(handler(source, record))>) {
        handler(source, record);
        return Served::kDone;
      } else {
        return handler(source, record);
      }
    };
  }

  /// For the application's threads.
  [[nodiscard]] Lock lock() {
    Lock held(mutex_, std::try_to_lock);
    if (!held) [[unlikely]]
      wait_for(held);
    return held;
  }

  // These need the lock.

  Wire& wire() noexcept { return *wire_; }
  /// Connects on first use. The reference lasts as long as the network.
  Peer& peer(int rank) { return peers_[rank] ? *peers_[rank] : connect(rank); }
  [[nodiscard]] Peer* connected_peer(int rank) const noexcept { return peers_[rank].get(); }
  [[nodiscard]] const std::vector<Peer*>& connected() const noexcept { return connected_; }
  [[nodiscard]] bool lost(int rank) const { return lost_[rank]; }
  [[nodiscard]] bool halted() const noexcept { return halted_; }

  /// After the application has given the peer an operation: sends it now, or soon with others.
  void send_soon(Peer& peer) {
    coalescer_.note_operation();
    if (!coalescer_.gathering() || !peer.active || peer.link.open_bytes() >= Coalescer::kBatchBytes)
        [[unlikely]] {
      send_or_gather(peer);
    }
  }
  /// In place of `send_soon`, for an operation that another to the same peer follows at once.
  void keep_active(Peer& peer) {
    if (!std::exchange(peer.active, true)) active_.push_back(&peer);
  }
  /// Sends what has been added to the peer's link. Also for record handlers.
  void send_now(Peer& peer);

  // These take the lock.

  /// Makes progress for the application. `waiting` says that it has nothing more to add for now.
  bool poll(bool waiting);
  /// Sends what waits for company, if anything does.
  void send_gathered() {
    if (gathered_.load(std::memory_order_relaxed)) poll(true);
  }
  /// The application is about to sleep.
  void hand_over();
  /// For the helper thread, when `helper_fd()` is readable. True if it should call again at once.
  bool serve();
  [[nodiscard]] int helper_fd() const noexcept { return lease_.fd(); }

  /// From now on a peer that closes has finished, and is no failure.
  void expect_departures();
  /// Ends all progress, so that no borrowed buffer is touched any more.
  void halt();

 private:
  void on_frame(Bytes head, Bytes body) noexcept override;
  void on_lost(int peer, const char* reason) noexcept override;
  void on_broken(const char* reason) noexcept override;

  void wait_for(Lock& held);
  Peer& connect(int rank);
  void send_or_gather(Peer& peer);
  bool progress(bool send_all);
  bool advance_peers(bool send_all);
  bool try_to_rest();
  /// Runs `work`, which serves records of the peer `rank`, and sees that their answers leave.
  template <class Work>
  void serve_peer(int rank, const Work& work) noexcept;
  Served dispatch(Peer& source, const Record& record);
  bool resume_held_records();

  Session& session_;
  Doorbell& doorbell_;
  int rank_;
  std::unique_ptr<Wire> wire_;
  std::uint64_t job_key_;
  host::Gathered addresses_;
  std::array<RecordHandler, static_cast<std::size_t>(RecordKind::kCount)> handlers_;

  std::mutex mutex_;
  /// Tells the helper to let go of the lock, which is not fair.
  std::atomic<int> application_waiting_ = 0;
  std::atomic<bool> gathered_ = false;
  Lease lease_;
  Coalescer coalescer_;
  bool halted_ = false;
  bool departures_expected_ = false;
  std::vector<bool> lost_;
  FramePool pool_;
  std::vector<Peer*> connected_;
  std::vector<Peer*> active_;
  /// The peers that have held records, and the `monotonic_ns()` of the next attempt at those.
  std::vector<Peer*> holding_;
  std::uint64_t next_resumption_ns_ = 0;
  std::vector<std::unique_ptr<Peer>> peers_;
};

}  // namespace farside
