#pragma once

#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/clock.hpp"
#include "session/acceptor.hpp"
#include "session/connection_limit.hpp"
#include "session/session.hpp"
#include "telemetry/status_page.hpp"

namespace farside {

constexpr telemetry::Route route_of(TransportKind kind) {
  return kind == TransportKind::kTcp ? telemetry::Route::kTcp : telemetry::Route::kUcx;
}

/// A rank's transports, and its sessions with the other ranks over them. One thread at a time may
/// use it and its sessions, and they must be destroyed before it.
class SessionTable final : Transport::Listener {
 public:
  struct Options {
    int rank = 0;
    /// Two ranks use the first that both have.
    std::vector<std::unique_ptr<Transport>> transports;
    /// Whether two ranks whose fabric fails go on over TCP. If not, that is only there to tell.
    bool falls_back = true;
    /// The fabric does not lead to `peer`, which is alive.
    std::function<void(int peer, bool goes_on)> on_fabric_failed = [](int, bool) {};
    /// Only the ranks of this attempt of the job have it.
    Secret secret{};
    /// Tells a rank from those that it has replaced, and that will replace it. Both ends of a link
    /// must know both ranks by the same.
    std::function<std::uint64_t(int rank)> incarnation_of = [](int) { return 0; };
    Protection protection;
    /// Whether the transports can dial a rank. After `ask_for_address`, `resume_dials` follows once
    /// they can.
    std::function<bool(int rank)> has_address = [](int) { return true; };
    std::function<void(int rank)> ask_for_address = [](int) {};
    std::size_t max_connections = SIZE_MAX / 2;
    /// A session closes when its peer's host has not answered for this long.
    std::uint64_t give_up_ns = 0;
    /// Where it reports. There is an entry in `peers` for each rank of the job.
    telemetry::NetworkStatus* status = nullptr;
    std::span<telemetry::PeerConnection> peers;
    std::uint64_t (*clock)() noexcept = monotonic_ns;
  };

  class Listener {
   public:
    /// Rank `peer`, with which there is no session, has dialled. It is turned away unless this
    /// calls `connect`.
    virtual void on_incoming(int peer) noexcept = 0;
    /// `next_tick_ns()` is no longer 0.
    virtual void on_tick_needed() noexcept = 0;

   protected:
    ~Listener() = default;
  };

  SessionTable(Options options, Listener& listener);

  /// Dials when the first frame is sent.
  std::unique_ptr<Connection> connect(int peer, Connection::Receiver& receiver);

  void abandon(int peer) const {
    for (const auto& transport : options_.transports) transport->abandon(peer);
  }

  void resume_dials();
  /// Whether so many sessions wait to dial that no other should be given a frame.
  [[nodiscard]] bool is_congested() const noexcept { return limit_.is_congested(); }
  /// From now on, a peer whose port refuses has left in good order.
  void expect_departures() noexcept { expects_departures_ = true; }

  /// As for `Transport`, for all of them. It must also be called at `next_tick_ns()`, unless that
  /// is 0.
  bool progress(std::uint64_t now);
  bool arm();
  [[nodiscard]] std::vector<int> event_fds() const;
  [[nodiscard]] std::uint64_t next_tick_ns() const noexcept { return next_tick_ns_; }

  /// The one that is preferred.
  [[nodiscard]] Transport& transport() const noexcept { return *options_.transports.front(); }
  [[nodiscard]] std::uint64_t now() const noexcept { return options_.clock(); }

  // For its sessions.

  [[nodiscard]] int rank() const noexcept { return options_.rank; }
  [[nodiscard]] std::uint64_t give_up_ns() const noexcept { return options_.give_up_ns; }
  ReplayBuffer::Shared& retained() noexcept { return retained_; }
  [[nodiscard]] bool expects_departures() const noexcept { return expects_departures_; }
  [[nodiscard]] bool has_address(int peer) const { return options_.has_address(peer); }
  void ask_for_address(Session& session);
  [[nodiscard]] TransportChoice choice_for(int peer) const;
  [[nodiscard]] Transport& transport_of(TransportKind kind) const;
  bool may_dial(const Session& session);
  [[nodiscard]] bool may_reach_limit() const noexcept {
    return options_.peers.size() > options_.max_connections;
  }
  void wait_for_turn(Session& session);
  [[nodiscard]] bool has_waiting() const noexcept { return limit_.has_waiting(); }
  void note_dial(Session& session) { limit_.note_dial(session); }
  std::uint64_t count_use() noexcept { return ++uses_; }
  std::unique_ptr<SecureLink> dial(Transport& transport, int peer, SecureLink::Owner& owner);
  /// Silences the link, if there is one, and destroys it once no transport is in a call.
  void retire(std::unique_ptr<SecureLink> link);
  void add_ticking(Session& session);
  void on_state(const Session& session) const noexcept;
  void on_reconnected() const noexcept { options_.status->reconnections.add(1); }
  void on_linked(Session& session, TransportKind kind);
  /// True if the session is to go on over TCP.
  bool on_fabric_failed(int peer, bool can_go_on);
  void forget(const Session& session);

 private:
  void on_accepted(std::unique_ptr<Link> link) noexcept override;
  bool on_exhausted() noexcept override;
  bool may_accept() noexcept override;
  void serve_waiting(std::uint64_t now);
  void note_crowding() noexcept;
  void on_proved(std::unique_ptr<SecureLink> link, const PacketHeader& first);

  /// What a rank that dials calls the job's secret. It binds the handshake to both ranks.
  [[nodiscard]] std::string identity(int from, int to) const;
  /// The rank that dials this one and has `shown` that, or -1.
  [[nodiscard]] int caller_with(std::string_view shown) const;
  void start_ticks();
  void tick(std::uint64_t now);
  void report_stalls() const;

  Options options_;
  Listener& listener_;
  /// By rank.
  std::unordered_map<int, Session*> sessions_;
  std::vector<Session*> awaiting_address_;
  ConnectionLimit limit_;
  /// Whether a transport has been told to leave its callers waiting.
  bool has_paused_ = false;
  /// Counts the frames that have got through. What has waited for room is tried again once that has
  /// changed.
  std::uint64_t uses_ = 0;
  std::uint64_t uses_seen_ = 0;
  bool expects_departures_ = false;
  std::vector<Session*> ticking_;
  std::uint64_t next_tick_ns_ = 0;
  ReplayBuffer::Shared retained_;
  bool fabric_works_ = false;
  int fabric_failures_ = 0;
  std::vector<std::unique_ptr<SecureLink>> retired_;
  Acceptor acceptor_;
};

}  // namespace farside
