// The agent of a job that survives the loss of hosts.
#include <algorithm>

#include "agent/agent.hpp"
#include "agent/membership.hpp"
#include "agent/votes.hpp"
#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

/// The topic on which agents agree that all living ranks have finished. It is no team's key.
constexpr std::uint64_t kFinishTopic = std::uint64_t{1} << 32;
/// A rank that cannot be reached is nearly always dead, which its own agent says first.
constexpr Duration kUnreachableWait = std::chrono::seconds(1);
/// For the result of the exchange of addresses, which other hosts may have had before a loss.
constexpr Duration kExchangeWait = std::chrono::seconds(1);
/// How often the leader looks for an embedded control service that has gone with its host.
constexpr Duration kServiceInterval = std::chrono::milliseconds(250);

v1::Outcome other_handlers() {
  return make_outcome(
      v1::CAUSE_MISMATCH,
      "this replacement has other handlers than the rest of the job; it must define "
      "the same ones, in the same order, before it calls regrow()");
}

}  // namespace

void Agent::start_surviving() {
  if (!survival_) {
    Survival::Listener& listener = *this;
    survival_.emplace(loop_, options_.ring, false, listener);
  }
  const int host = hosts_.node_of(ranks_.numbers().front());
  self_ = layout_.replacement.value_or(layout_.membership->members(host));
  if (layout_.address.empty()) layout_.address = route_to(options_.control).local;
  told_losses_ = layout_.membership->losses();
  survival_->start(self_, *layout_.membership);
  for (const v1::Member& member : std::exchange(early_replacements_, {})) on_replacement(member);
}

void Agent::on_linked() { welcome(); }

bool Agent::is_replacement() const {
  return client_ && client_->is_replacement() &&
         (!survival_ || !survival_->started() || !survival_->consensus().is_member());
}

bool Agent::others_go_on() const {
  if (is_replacement()) return true;
  return survival_ && survival_->started() && !survival_->addresses().empty() &&
         survival_->consensus().membership().members_size() > 1 &&
         living_hosts(survival_->consensus().membership()) != std::vector{self_.host()};
}

void Agent::exchange_as_replacement() {
  for (auto& [rank, address] : std::exchange(contributions_, {})) {
    self_.add_addresses(std::move(address));
  }
  const std::vector<std::string>& addresses = survival_->addresses();
  on_exchanged(std::vector<std::string_view>(addresses.begin(), addresses.end()));
}

void Agent::take_part(int rank, const bootstrap::Message& message) {
  if (const auto* vote = std::get_if<bootstrap::Vote>(&message)) {
    if (vote->voters == 0) {
      votes_.withdraw(vote->topic);
      return survival_->act([&](Consensus& log) { log.withdraw(vote->topic); });
    }
    const std::optional<v1::Vote> total = votes_.add(rank, *vote);
    if (!total) return;
    if (is_replacement() && total->mismatch()) return leave(other_handlers());
    if (is_replacement()) self_.set_terms(total->terms());
    survival_->act([&](Consensus& log) { log.is_member() ? log.vote(*total) : log.offer(self_); });
  } else if (const auto* revoke = std::get_if<bootstrap::Revoke>(&message)) {
    survival_->act([&](Consensus& log) { log.revoke(revoke->team); });
  } else if (const auto* report = std::get_if<bootstrap::Unreachable>(&message);
             report != nullptr && report->rank >= 0 && report->rank < hosts_.size()) {
    note_unreachable(rank, *report);
  } else {
    blame(rank, " sent its agent a message out of turn");
  }
}

void Agent::note_unreachable(int rank, const bootstrap::Unreachable& report) {
  const int host = hosts_.node_of(report.rank);
  const v1::Member& member = survival_->consensus().membership().members(host);
  Timer& timer = unreachable_timers_.try_emplace(host, loop_).first->second;
  if (timer.pending() || member.until() != 0) return;
  const v1::Outcome cause =
      make_outcome(v1::CAUSE_HOST_LOST, concat(ranks_.describe(rank), ' ', report.cause));
  timer.start(kUnreachableWait, [this, host, cause, since = member.since()] {
    if (host == self_.host()) return leave(cause);
    survival_->act([&](Consensus& log) {
      if (log.membership().members(host).since() == since) log.suspect(host, false, cause);
    });
  });
}

void Agent::on_committed(const v1::Change& change) {
  const Consensus& log = survival_->consensus();
  const v1::Membership& membership = log.membership();
  if (!is_replacement() && !log.is_member()) return;  // `on_cut_off` follows.
  if (!change.lost().empty() && survival_->addresses().empty() && !is_replacement()) {
    const v1::Outcome loss = membership.members(change.lost(0).host()).loss();
    join_timer_.start(started() ? kExchangeWait : Duration(), [this, loss] { end(loss); });
  }
  if (!started()) return;
  try {
    votes_.tell(membership);
  } catch (const Error& error) {
    return fail_host(error);
  }
  if (!log.is_member()) {
    const auto differs = [this](const v1::Vote& vote) {
      return regrows(vote) && !self_.terms().empty() && vote.terms() != self_.terms();
    };
    if (std::ranges::any_of(change.decided(), differs)) leave(other_handlers());
    return;
  }
  votes_.tell(change, membership.epoch());
  if (std::ranges::count(change.decided(), kFinishTopic, &v1::Vote::topic) != 0) on_job_finished();

  const v1::Losses& losses = membership.losses();
  const auto count = [](const v1::Losses& all) {
    return all.lost() + all.recovered() + all.rejoined();
  };
  const auto news = static_cast<int>(
      std::min<std::uint64_t>(count(losses) - count(told_losses_), losses.events_size()));
  if (news == 0) return;
  told_losses_ = losses;
  status_.note_losses(losses);
  // Under Slurm all hosts write to one file.
  for (int at = losses.events_size() - news; at < losses.events_size(); ++at) {
    if (launched() || survival_->leads()) options_.say(losses.events(at).message());
  }
  if (client_->is_replacement()) return client_->resume_as_member(membership);
  // A host that has lost its power leaves the stream open.
  if (client_->service_is_embedded() && membership.members(0).until() == membership.epoch()) {
    client_->redial();
  }
  if (survival_->leads()) client_->report(membership);
}

void Agent::on_leader_news() {
  const std::optional<Address> stand_in = survival_->stand_in();
  const std::string address = stand_in ? stand_in->text() : "";
  if (std::exchange(stand_in_address_, address) != address) client_->redial();
  if (!survival_->leads()) return;
  const v1::Membership& membership = survival_->consensus().membership();
  if (membership.epoch() != 0) client_->report(membership);
  if (started() && !std::exchange(watches_for_stall_, true)) watch_for_stall();
  if (!service_timer_.pending() && client_->service_is_embedded()) look_after_service();
}

void Agent::look_after_service() {
  if (ending_ || released_) return;
  service_timer_.start(kServiceInterval, [this] { look_after_service(); });
  if (survival_->stand_in()) return probe_service();
  if (client_->attached() || survival_->consensus().membership().members(0).until() == 0) return;
  try {
    const Address address{self_.endpoint().address(),
                          options_.stand_in.start(self_.endpoint().address())};
    options_.say(concat("the control service has gone with its host; one at ", address.text(),
                        " stands in for it"));
    survival_->set_stand_in_port(address.port);
  } catch (const Error& error) {
    service_timer_.cancel();
    options_.say(concat("cannot stand in for the control service: ", error.what()));
  }
}

void Agent::probe_service() {
  constexpr int kPatience = 8;
  if (probe_ && ++probe_age_ < kPatience) return;
  probe_age_ = 0;
  // A service that has taken the token refuses an empty first request in this way.
  probe_ = options_.dialer({.receive = [](const v1::AttachResponse& /*response*/) {},
                            .closed =
                                [this](const absl::Status& status) {
                                  const bool is_back = absl::IsInvalidArgument(status);
                                  probe_.reset();
                                  if (is_back && !ending_ && !released_) end_stand_in();
                                }});
  probe_->send(make_request([](const auto& /*request*/) {}));
}

void Agent::end_stand_in() {
  survival_->set_stand_in_port(0);
  options_.stand_in.stop();
  // The agent's own stream needs a moment to move.
  service_timer_.start(8 * kServiceInterval, [this] { look_after_service(); });
}

void Agent::on_replacement(const v1::Member& member) {
  survival_ && survival_->started() ? survival_->note_replacement(member)
                                    : early_replacements_.push_back(member);
}

void Agent::vote_to_finish() {
  v1::Vote vote;
  vote.set_topic(kFinishTopic);
  survival_->act([&](Consensus& log) { log.vote(vote); });
}

void Agent::on_job_ended(const v1::Outcome& outcome) {
  if (!ending_) client_->end(outcome);
  conclude(outcome);
}

void Agent::on_job_finished() {
  if (is_replacement()) {
    return leave(make_outcome(v1::CAUSE_EXIT, "the job has finished before this host rejoined", 0));
  }
  if (finished_ == ranks_.count() && !std::exchange(all_finished_, true)) wind_up();
}

void Agent::on_cut_off(const v1::Outcome& outcome) {
  if (finished_ < ranks_.count()) {
    return survival_->addresses().empty() && !is_replacement() ? end(outcome) : depart(outcome);
  }
  // The ranks have agreed with all others that their work is done.
  v1::Beat last;
  *last.mutable_left() = outcome;
  survival_->leave(std::move(last));
  on_job_finished();
}

void Agent::leave(const v1::Outcome& outcome) { others_go_on() ? depart(outcome) : end(outcome); }

void Agent::depart(const v1::Outcome& outcome) {
  if (std::exchange(ending_, true)) return;
  v1::Beat last;
  *last.mutable_left() = outcome;
  if (survival_) survival_->leave(std::move(last));
  client_->depart(outcome);
  if (outcome.cause() == v1::CAUSE_EXIT) options_.say(outcome.message());
  conclude(outcome);
}

}  // namespace farside::services
