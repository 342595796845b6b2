#include "agent/consensus.hpp"

#include <algorithm>
#include <set>

#include "agent/membership.hpp"
#include "agent/votes.hpp"
#include "base/text.hpp"
#include "common/outcome.hpp"
#include "common/time.hpp"

namespace farside::services {
namespace {

template <class Repeated, class Predicate>
void erase_from(Repeated& all, const Predicate& matches) {
  all.erase(std::remove_if(all.begin(), all.end(), matches), all.end());
}

}  // namespace

Consensus::Consensus(v1::Member self, v1::Membership membership, Handlers handlers)
    : self_(std::move(self)),
      membership_(std::move(membership)),
      handlers_(std::move(handlers)),
      living_(living_hosts(membership_)) {
  state_.set_epoch(membership_.epoch());
}

bool Consensus::is_member() const {
  const v1::Member& member = membership_.members(self_.host());
  return member.until() == 0 && member.agent_id() == self_.agent_id();
}

std::vector<int> Consensus::trusted() const {
  std::vector<int> hosts = living_;
  std::erase_if(hosts, [this](int host) { return suspects(host); });
  return hosts;
}

bool Consensus::has_quorum() const {
  const std::size_t twice = 2 * (living_.size() - suspects_.size());
  return twice > living_.size() || (twice == living_.size() && !suspects(living_.front())) ||
         std::ranges::all_of(suspects_, [](const auto& entry) { return entry.second.certain(); });
}

void Consensus::catch_up(const v1::Membership& membership, const v1::AgentState& state) {
  if (is_member() || membership.epoch() <= membership_.epoch()) return;
  membership_ = membership;
  living_ = living_hosts(membership_);
  state_.set_epoch(membership_.epoch());
  *state_.mutable_last() = state.last();
  if (is_member()) state_.clear_offer();
  publish();
  handlers_.committed(state.last());
}

void Consensus::receive(int host, const v1::AgentState& state) {
  // What has been decided holds, whoever tells of it.
  if (state.epoch() == membership_.epoch() + 1) commit(state.last());
  if (!is_member()) return;
  if (state.epoch() > membership_.epoch()) {
    left_behind_ = true;
    return;
  }
  if (membership_.members(host).until() == 0 && !suspects(host)) take_from_member(host, state);
  advance();
}

void Consensus::take_from_member(int host, const v1::AgentState& state) {
  const std::uint64_t own_since = membership_.members(self_.host()).since();
  for (const v1::Suspicion& suspicion : state.suspects()) {
    if (suspicion.host() != self_.host() || suspicion.since() != own_since) continue;
    return suspect(
        host, false,
        make_outcome(v1::CAUSE_HOST_LOST, concat("it has lost touch with ", self_.name())));
  }
  for (const v1::Suspicion& suspicion : state.suspects()) add_suspicion(suspicion);
  states_[host] = state;
  const bool proposes =
      state.epoch() == membership_.epoch() && state.has_accepted() && state.proposer() == host;
  if (!proposes || (state_.has_accepted() && state_.proposer() == host) ||
      host != trusted().front()) {
    return;
  }
  *state_.mutable_accepted() = state.accepted();
  state_.set_proposer(host);
  changed_ = true;
}

bool Consensus::add_suspicion(const v1::Suspicion& suspicion) {
  const int host = suspicion.host();
  if (host < 0 || host >= membership_.members_size() || host == self_.host() ||
      membership_.members(host).until() != 0 ||
      membership_.members(host).since() != suspicion.since()) {
    return false;
  }
  const auto [entry, fresh] = suspects_.try_emplace(host, suspicion);
  if (!fresh && (entry->second.certain() || !suspicion.certain())) return false;
  entry->second = suspicion;
  return changed_ = true;
}

void Consensus::suspect(int host, bool certain, const v1::Outcome& cause) {
  v1::Suspicion suspicion;
  suspicion.set_host(host);
  suspicion.set_since(membership_.members(host).since());
  suspicion.set_certain(certain);
  *suspicion.mutable_cause() = cause;
  if (is_member() && add_suspicion(suspicion)) advance();
}

void Consensus::vote(const v1::Vote& vote) {
  *state_.add_votes() = vote;
  changed_ = true;
  advance();
}

void Consensus::withdraw(std::uint64_t topic) {
  erase_from(*state_.mutable_votes(), [&](const v1::Vote& vote) { return vote.topic() == topic; });
}

void Consensus::revoke(std::uint64_t team) {
  if (std::ranges::count(state_.revoking(), team) != 0) return;
  state_.add_revoking(team);
  changed_ = true;
  advance();
}

void Consensus::offer(const v1::Member& self) {
  *state_.mutable_offer() = self;
  publish();
}

void Consensus::set_offers(std::map<int, v1::Member> offers) {
  offers_ = std::move(offers);
  advance();
}

void Consensus::advance() {
  while (is_member() && !left_behind_ && lead()) continue;
  if (changed_) publish();
}

const v1::AgentState& Consensus::state_of(int host) const {
  return host == self_.host() ? state_ : states_.at(host);
}

bool Consensus::lead() {
  const auto first = std::ranges::find_if(living_, [this](int host) { return !suspects(host); });
  if (*first != self_.host() || !has_quorum()) return false;
  const std::vector<int> hosts = trusted();
  const auto follows = [&](int host) {
    if (host == self_.host()) return true;
    const auto found = states_.find(host);
    if (found == states_.end() || found->second.epoch() != membership_.epoch()) return false;
    return std::all_of(living_.begin(), first, [&](int earlier) {
      return std::ranges::count(found->second.suspects(), earlier, &v1::Suspicion::host) != 0;
    });
  };
  if (!std::ranges::all_of(hosts, follows)) return false;

  const auto has_accepted = [this](int host) {
    return state_of(host).has_accepted() && state_of(host).proposer() == self_.host();
  };
  if (has_accepted(self_.host())) {
    if (!std::ranges::all_of(hosts, has_accepted)) return false;
    commit(state_.accepted());
    return true;
  }

  // An earlier leader may have committed its proposal. If so, the latest that any has is that one.
  std::optional<v1::Change> proposal;
  auto latest = living_.begin();
  for (const int host : hosts) {
    const v1::AgentState& state = state_of(host);
    if (!state.has_accepted()) continue;
    const auto proposer = std::ranges::find(living_, state.proposer());
    if (proposer > first) return false;  // That leader has suspected this one.
    if (proposer < latest) continue;
    latest = proposer;
    proposal = state.accepted();
  }
  if (!proposal) proposal = next_change(hosts);
  if (!proposal) return false;
  *state_.mutable_accepted() = *std::move(proposal);
  state_.set_proposer(self_.host());
  return changed_ = true;
}

std::optional<v1::Change> Consensus::next_change(const std::vector<int>& hosts) const {
  v1::Change change;
  for (const auto& [host, suspicion] : suspects_) *change.add_lost() = suspicion;

  struct Tally {
    v1::Vote total;
    std::set<int> voters;
  };
  std::map<std::uint64_t, Tally> tallies;
  std::set<std::uint64_t> revoked;
  for (const int host : hosts) {
    revoked.insert(state_of(host).revoking().begin(), state_of(host).revoking().end());
    for (const v1::Vote& vote : state_of(host).votes()) {
      Tally& tally = tallies.try_emplace(vote.topic(), Tally{vote, {}}).first->second;
      combine(tally.total, vote);
      tally.voters.insert(host);
    }
  }
  change.mutable_revoked()->Assign(revoked.begin(), revoked.end());
  std::optional<std::string> regrowth_terms;
  for (auto& [topic, tally] : tallies) {
    const auto is_missing = [&, &tally = tally](int host) {
      return takes_part(tally.total, host) && !tally.voters.contains(host);
    };
    if (std::ranges::any_of(hosts, is_missing)) continue;
    if (regrows(tally.total)) regrowth_terms = tally.total.terms();
    tally.total.clear_hosts();
    *change.add_decided() = std::move(tally.total);
  }
  for (const auto& [host, offer] : offers_) {
    if (membership_.members(host).until() == 0) continue;
    if (offer.terms() == regrowth_terms) {
      *change.add_admitted() = offer;
    } else {
      change.set_waiting(change.waiting() + 1);
    }
  }
  if (change.lost().empty() && change.revoked().empty() && change.decided().empty() &&
      change.waiting() == membership_.waiting()) {
    return std::nullopt;
  }
  *change.mutable_time() = to_timestamp(std::chrono::system_clock::now());
  return change;
}

void Consensus::commit(v1::Change change) {
  apply(change, membership_);
  living_ = living_hosts(membership_);
  for (const v1::Suspicion& lost : change.lost()) {
    suspects_.erase(lost.host());
    states_.erase(lost.host());
  }
  for (const v1::Member& admitted : change.admitted()) offers_.erase(admitted.host());
  erase_from(*state_.mutable_votes(), [&](const v1::Vote& vote) {
    return std::ranges::count(change.decided(), vote.topic(), &v1::Vote::topic) != 0;
  });
  erase_from(*state_.mutable_revoking(),
             [&](std::uint64_t team) { return std::ranges::count(change.revoked(), team) != 0; });
  state_.set_epoch(membership_.epoch());
  state_.clear_accepted();
  if (is_member()) state_.clear_offer();
  *state_.mutable_last() = std::move(change);
  publish();
  handlers_.committed(state_.last());
}

void Consensus::publish() {
  changed_ = false;
  state_.set_version(state_.version() + 1);
  state_.clear_suspects();
  for (const auto& [host, suspicion] : suspects_) *state_.add_suspects() = suspicion;
  handlers_.publish();
}

}  // namespace farside::services
