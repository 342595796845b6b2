#include "agent/survival.hpp"

#include <algorithm>

#include "agent/membership.hpp"
#include "base/failure.hpp"
#include "common/outcome.hpp"

namespace farside::services {
namespace {

/// In a job of up to one more, every agent learns for itself that another's process has died.
constexpr std::size_t kWatchedSuccessors = 4;
/// For a suspicion to become certain, before a host without a quorum gives up.
constexpr Duration kQuorumWait = std::chrono::milliseconds(300);

}  // namespace

Survival::Survival(EventLoop& loop, HeartbeatRing::Options options, bool listens,
                   Listener& listener)
    : loop_(loop), options_(std::move(options)), listener_(listener) {
  if (!listens) return;
  port_.emplace(loop, options_.listen, options_.tls.verify_clients ? options_.tls : Tls(), [this] {
    v1::Snapshot snapshot;
    if (started()) *snapshot.mutable_membership() = consensus_->membership();
    snapshot.mutable_addresses()->Assign(addresses_.begin(), addresses_.end());
    return snapshot;
  });
}

void Survival::start(const v1::Member& self, const v1::Membership& membership) {
  self_ = self;
  const auto publish = [this] {
    if (port_) port_->publish(present_beat());
    review_soon();
  };
  consensus_.emplace(self, membership,
                     Consensus::Handlers{publish, [this](const v1::Change& change) {
                                           if (!leaving_) listener_.on_committed(change);
                                         }});
  publish();
}

v1::Beat Survival::present_beat() const {
  v1::Beat beat;
  if (started()) *beat.mutable_state() = consensus_->state();
  beat.set_stand_in_port(stand_in_port_);
  return beat;
}

void Survival::act(const std::function<void(Consensus&)>& action) {
  if (!leaving_) action(*consensus_);
}

void Survival::set_addresses(std::span<const std::string_view> entries) {
  addresses_ = {entries.begin(), entries.end()};
}

void Survival::note_replacement(const v1::Member& member) {
  if (!started() || member.host() < 0 || member.host() >= consensus_->membership().members_size()) {
    return;
  }
  v1::Member& known = replacements_[member.host()];
  if (known.agent_id() == member.agent_id()) return;
  known = member;
  if (offers_.erase(member.host()) != 0) act([this](Consensus& log) { log.set_offers(offers_); });
  review_soon();
}

void Survival::set_stand_in_port(int port) {
  stand_in_ports_[self_.agent_id()] = stand_in_port_ = port;
  act([](Consensus& log) { log.publish(); });
}

std::optional<Address> Survival::stand_in() const {
  if (!started() || !consensus_->is_member()) return std::nullopt;
  const v1::Member& leader = consensus_->membership().members(consensus_->trusted().front());
  const auto found = stand_in_ports_.find(leader.agent_id());
  if (found == stand_in_ports_.end() || found->second == 0) return std::nullopt;
  return Address{leader.endpoint().address(), found->second};
}

bool Survival::leads() const {
  return started() && consensus_->is_member() && consensus_->trusted().front() == self_.host();
}

bool Survival::is_living(const v1::Member& member) const {
  const v1::Member& present = consensus_->membership().members(member.host());
  return present.until() == 0 && present.agent_id() == member.agent_id();
}

void Survival::hear(const v1::Member& member, const v1::Beat& beat) {
  if (leaving_) return;
  review_soon();
  if (!is_living(member)) return hear_replacement(member, beat);
  stand_in_ports_[member.agent_id()] = beat.stand_in_port();
  if (beat.snapshot().has_membership()) {
    const auto& addresses = beat.snapshot().addresses();
    if (addresses_.empty()) addresses_.assign(addresses.begin(), addresses.end());
    consensus_->catch_up(beat.snapshot().membership(), beat.state());
  }
  if (beat.has_state()) consensus_->receive(member.host(), beat.state());
  if (leaving_ || !is_living(member)) return;
  // A host that has been given up must not take the others' end for its own.
  if (was_member_ && (!consensus_->is_member() || consensus_->left_behind())) return;
  if (beat.has_left()) {
    on_stopped(member, true, beat.left());
  } else if (beat.finished()) {
    listener_.on_job_finished();
  } else if (beat.has_ended()) {
    consensus_->suspects(member.host()) ? on_stopped(member, true, beat.ended())
                                        : listener_.on_job_ended(beat.ended());
  }
}

void Survival::hear_replacement(const v1::Member& member, const v1::Beat& beat) {
  const auto known = replacements_.find(member.host());
  if (known == replacements_.end() || known->second.agent_id() != member.agent_id()) return;
  if (beat.departure_case() != v1::Beat::DEPARTURE_NOT_SET) return on_stopped(member, true, {});
  if (!beat.state().has_offer() || offers_.contains(member.host())) return;
  *(offers_[member.host()] = member).mutable_addresses() = beat.state().offer().addresses();
  offers_[member.host()].set_terms(beat.state().offer().terms());
  consensus_->set_offers(offers_);
}

void Survival::on_stopped(const v1::Member& member, bool certain, const v1::Outcome& cause) {
  if (leaving_) return;
  review_soon();
  if (is_living(member)) return consensus_->suspect(member.host(), certain, cause);
  const auto known = replacements_.find(member.host());
  if (known == replacements_.end() || known->second.agent_id() != member.agent_id()) return;
  replacements_.erase(known);
  offers_.erase(member.host());
  consensus_->set_offers(offers_);
}

void Survival::review_soon() {
  if (!leaving_ && !review_timer_.pending()) review_timer_.start({}, [this] { review(); });
}

void Survival::review() {
  const auto cut_off = [this](const std::string& why) {
    listener_.on_cut_off(make_outcome(v1::CAUSE_HOST_LOST, why));
  };
  const v1::Member& own_place = consensus_->membership().members(self_.host());
  const bool is_member = consensus_->is_member();
  if (consensus_->left_behind() || (std::exchange(was_member_, is_member) && !is_member)) {
    return cut_off(own_place.has_loss() && own_place.agent_id() == self_.agent_id()
                       ? own_place.loss().message()
                       : concat(describe_member(self_), " has been given up by the others"));
  }
  if (!is_member && own_place.until() == 0) {
    return cut_off(concat("another agent has taken the place of ", describe_member(self_)));
  }
  update_watches();
  const auto all = [this](auto holds) {
    return std::ranges::all_of(watches_, [&](auto& entry) { return (*entry.second.*holds)(); });
  };
  if (!is_member && all(&HostWatch::stopped)) {
    return cut_off(concat(describe_member(self_), " cannot rejoin: the job's hosts do not answer"));
  }
  if (!is_member || consensus_->has_quorum()) {
    quorum_timer_.cancel();
  } else if (!quorum_timer_.pending()) {
    quorum_timer_.start(kQuorumWait, [=, this] { cut_off(describe_minority()); });
  }
  if (!linked_ && (is_member ? all(&HostWatch::heard) : !addresses_.empty())) {
    linked_ = true;
    listener_.on_linked();
  }
  if (leaving_ || !is_member) return;
  const std::pair leader{consensus_->trusted().front(), stand_in().value_or(Address{}).port};
  if (std::exchange(told_leader_, leader) != leader) listener_.on_leader_news();
}

void Survival::update_watches() {
  const v1::Membership& membership = consensus_->membership();
  const auto has_been_admitted = [&](const auto& entry) {
    return membership.members(entry.first).agent_id() == entry.second.agent_id();
  };
  std::erase_if(replacements_, has_been_admitted);
  std::erase_if(offers_, has_been_admitted);

  std::map<std::string, const v1::Member*> wanted;
  const auto want = [&](const v1::Member& member) {
    if (member.agent_id() != self_.agent_id()) wanted[member.agent_id()] = &member;
  };
  const std::vector<int> hosts = consensus_->trusted();
  const bool is_leader = leads();
  const std::size_t own = std::ranges::find(hosts, self_.host()) - hosts.begin();
  want(membership.members(hosts.front()));
  for (std::size_t step = 1; step <= (is_leader ? hosts.size() : kWatchedSuccessors); ++step) {
    want(membership.members(hosts[(own + step) % hosts.size()]));
  }
  // A suspect may yet prove to have stopped.
  for (const v1::Suspicion& suspicion : consensus_->state().suspects()) {
    const v1::Member& member = membership.members(suspicion.host());
    if (watches_.contains(member.agent_id())) want(member);
  }
  for (const auto& [host, member] : replacements_) {
    if (is_leader) want(member);
  }

  std::erase_if(watches_, [&](const auto& entry) { return !wanted.contains(entry.first); });
  for (const auto& [id, found] : wanted) {
    if (watches_.contains(id)) continue;
    v1::Member member = *found;
    member.clear_addresses();
    watches_[id] = std::make_unique<HostWatch>(
        loop_, member.endpoint(), options_.tls, options_.timeout,
        [this] { return !consensus_->is_member(); },
        HostWatch::Handlers{[this, member](const v1::Beat& beat) { hear(member, beat); },
                            [this, member](bool certain, const std::string& reason) {
                              on_stopped(member, certain,
                                         make_outcome(v1::CAUSE_HOST_LOST, reason));
                            }});
  }
}

std::string Survival::describe_minority() const {
  const auto& suspects = consensus_->state().suspects();
  const v1::Suspicion& first = *std::ranges::find(suspects, false, &v1::Suspicion::certain);
  const std::size_t reached = consensus_->trusted().size();
  return concat(describe_member(self_),
                " stops, since the other side of a partition may go on: ", "it reaches ", reached,
                " of ", reached + suspects.size(), " hosts, and not ",
                describe_member(consensus_->membership().members(first.host())), ": ",
                first.cause().message());
}

void Survival::leave(v1::Beat last) {
  if (std::exchange(leaving_, true)) return;
  last.MergeFrom(present_beat());
  if (port_) port_->leave(std::move(last));
  quorum_timer_.cancel();
  // This may be inside a watch's handler.
  review_timer_.start({}, [this] { watches_.clear(); });
}

}  // namespace farside::services
