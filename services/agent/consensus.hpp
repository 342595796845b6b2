#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "farside/v1/membership.pb.h"

namespace farside::services {

/// One agent's part in the log of `v1::Change`s of a job that survives the loss of hosts. It has no
/// socket or timer: an agent publishes its whole `v1::AgentState`, and is given those of others.
///
/// Each epoch is one instance of Paxos among the members of the epoch before. The leader is the
/// longest-standing member that is not suspected. A suspicion is never taken back and spreads with
/// each state, so it is also the promise to accept nothing more from that host. The leader needs
/// answers from all that it does not suspect, so no survivor is more than one epoch behind.
///
/// Those must be more than half of the members, or half with the longest-standing one, unless every
/// suspicion is certain. tests/models/membership.pml checks this.
class Consensus {
 public:
  struct Handlers {
    /// `state()` has changed. It is called for each epoch.
    std::function<void()> publish;
    /// `membership()` has changed by this. It must not call back into the consensus.
    std::function<void(const v1::Change&)> committed;
  };

  /// `self` is in `membership`, or is a replacement, which only follows the log until it is.
  Consensus(v1::Member self, v1::Membership membership, Handlers handlers);

  /// `state` is that of the living member `host`.
  void receive(int host, const v1::AgentState& state);
  /// For a replacement, ahead of the `state` that has come with it.
  void catch_up(const v1::Membership& membership, const v1::AgentState& state);

  void suspect(int host, bool certain, const v1::Outcome& cause);
  void vote(const v1::Vote& vote);
  /// A proposal that has counted the vote stands.
  void withdraw(std::uint64_t topic);
  void revoke(std::uint64_t team);
  /// For a replacement whose ranks wait to be admitted.
  void offer(const v1::Member& self);
  /// For the leader: the offers that it has seen and that still stand, by host.
  void set_offers(std::map<int, v1::Member> offers);

  /// Gives `state()` a new version, and calls the handler.
  void publish();

  [[nodiscard]] const v1::AgentState& state() const { return state_; }
  [[nodiscard]] const v1::Membership& membership() const { return membership_; }
  [[nodiscard]] bool is_member() const;
  [[nodiscard]] bool suspects(int host) const { return suspects_.contains(host); }
  /// The living members that it does not suspect, the leader first.
  [[nodiscard]] std::vector<int> trusted() const;
  [[nodiscard]] bool has_quorum() const;
  /// Whether the others have gone on for more than an epoch without this member.
  [[nodiscard]] bool left_behind() const { return left_behind_; }

 private:
  bool add_suspicion(const v1::Suspicion& suspicion);
  void take_from_member(int host, const v1::AgentState& state);
  void advance();
  /// The leader's next step. False if it has to wait.
  bool lead();
  [[nodiscard]] std::optional<v1::Change> next_change(const std::vector<int>& hosts) const;
  [[nodiscard]] const v1::AgentState& state_of(int host) const;
  void commit(v1::Change change);

  v1::Member self_;
  v1::Membership membership_;
  Handlers handlers_;
  /// `living_hosts(membership_)`.
  std::vector<int> living_;
  v1::AgentState state_;
  /// Whether `state_` has changed since it was published.
  bool changed_ = false;
  bool left_behind_ = false;
  /// These are by host.
  std::map<int, v1::Suspicion> suspects_;
  std::map<int, v1::AgentState> states_;
  std::map<int, v1::Member> offers_;
};

}  // namespace farside::services
