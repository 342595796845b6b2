#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "agent/consensus.hpp"
#include "agent/heartbeat_ring.hpp"
#include "agent/host_watch.hpp"
#include "agent/state_port.hpp"

namespace farside::services {

/// Stands in for the `HeartbeatRing` in a job that survives the loss of hosts: it connects this
/// agent's `Consensus` to those of the others. An agent watches the leader and the next few
/// members, and the leader watches all, and the replacements.
class Survival {
 public:
  /// Each is called from the event loop, or from inside a call on the consensus.
  class Listener {
   public:
    virtual ~Listener() = default;
    /// A member has heard from all that it watches; a replacement has its first snapshot.
    virtual void on_linked() = 0;
    virtual void on_committed(const v1::Change& change) = 0;
    /// The leader may have changed, or its `stand_in_port`.
    virtual void on_leader_news() = 0;
    /// Another host has ended the whole job.
    virtual void on_job_ended(const v1::Outcome& outcome) = 0;
    /// Another host has left after all living ranks had finished.
    virtual void on_job_finished() = 0;
    /// This host must not go on.
    virtual void on_cut_off(const v1::Outcome& outcome) = 0;
  };

  /// With `listens`, it throws `Error` if it cannot. A job on one host needs no port.
  Survival(EventLoop& loop, HeartbeatRing::Options options, bool listens, Listener& listener);

  /// Without its addresses.
  [[nodiscard]] const v1::Endpoint& endpoint() const { return port_->endpoint(); }

  void start(const v1::Member& self, const v1::Membership& membership);
  [[nodiscard]] bool started() const { return consensus_.has_value(); }
  [[nodiscard]] const Consensus& consensus() const { return *consensus_; }
  /// Lets `action` change the consensus, unless this host has left.
  void act(const std::function<void(Consensus&)>& action);

  /// The result of the exchange of addresses, which replacements get from the members.
  void set_addresses(std::span<const std::string_view> entries);
  [[nodiscard]] const std::vector<std::string>& addresses() const { return addresses_; }

  /// From the control service.
  void note_replacement(const v1::Member& member);

  /// For the leader: where it serves a control service in place of a lost one, or 0.
  void set_stand_in_port(int port);
  /// Empty unless the leader serves one.
  [[nodiscard]] std::optional<Address> stand_in() const;
  [[nodiscard]] bool leads() const;

  /// `last` has a departure. No listener is called after this.
  void leave(v1::Beat last);
  [[nodiscard]] bool left() const { return leaving_ && (!port_ || port_->left()); }

 private:
  [[nodiscard]] v1::Beat present_beat() const;
  [[nodiscard]] bool is_living(const v1::Member& member) const;
  void hear(const v1::Member& member, const v1::Beat& beat);
  void hear_replacement(const v1::Member& member, const v1::Beat& beat);
  void on_stopped(const v1::Member& member, bool certain, const v1::Outcome& cause);
  /// After any change: whom to watch, and whether this host may go on.
  void review();
  void review_soon();
  void update_watches();
  [[nodiscard]] std::string describe_minority() const;

  EventLoop& loop_;
  HeartbeatRing::Options options_;
  Listener& listener_;
  std::optional<StatePort> port_;
  v1::Member self_;
  std::optional<Consensus> consensus_;
  std::vector<std::string> addresses_;
  /// These two are by agent id.
  std::map<std::string, std::unique_ptr<HostWatch>> watches_;
  std::map<std::string, int> stand_in_ports_;
  /// These two are by host.
  std::map<int, v1::Member> replacements_;
  std::map<int, v1::Member> offers_;
  int stand_in_port_ = 0;
  bool was_member_ = false;
  bool linked_ = false;
  bool leaving_ = false;
  /// The last leader that the listener has been told of, and its `stand_in_port`.
  std::pair<int, int> told_leader_{-1, 0};
  Timer review_timer_{loop_};
  Timer quorum_timer_{loop_};
};

}  // namespace farside::services
