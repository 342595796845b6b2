#include "control/attempt.hpp"

#include <algorithm>
#include <numeric>

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"
#include "common/address.hpp"
#include "common/names.hpp"
#include "diagnosis/diagnosis.hpp"

namespace farside::services {
namespace {

v1::Outcome tidied(v1::Outcome outcome) {
  outcome.set_message(plain_text(outcome.message()));
  if (!v1::Cause_IsValid(outcome.cause())) outcome.clear_cause();
  return outcome;
}

google::protobuf::Timestamp wall_time() { return to_timestamp(std::chrono::system_clock::now()); }

bool is_unplaced(const v1::Registration& registration) {
  return registration.has_slot() && registration.ranks().empty();
}

/// For an unplaced host, as if all hosts had as many ranks.
int likely_size(const v1::Registration& registration, int limit) {
  if (!is_unplaced(registration)) return registration.size();
  const v1::HostSlot& slot = registration.slot();
  return static_cast<int>(std::min<std::int64_t>(std::int64_t{slot.hosts()} * slot.ranks(), limit));
}

}  // namespace

void add_late_failure(Record& record, const v1::Outcome& failure) {
  v1::Outcome& outcome = *record.mutable_job()->mutable_outcome() = tidied(failure);
  outcome.set_after_finish(true);
  record.mutable_job()->set_state(v1::JOB_STATE_FAILED);
  record.mutable_job()->set_exit_code(outcome.exit_code());
  record.clear_findings();
  record.add_findings(outcome.message());
}

Response announce_end(const v1::Outcome& outcome) {
  return make_response([&](auto& response) { *response.mutable_ended() = outcome; });
}

Attempt::Attempt(std::uint64_t number, const v1::Registration& first, int size_limit,
                 Record earlier)
    : name_(first.job()),
      number_(number),
      launch_(first.launch()),
      known_(std::move(earlier)),
      size_limit_(size_limit),
      sized_(!is_unplaced(first)),
      start_time_(wall_time()),
      roster_(likely_size(first, size_limit), plain_text(first.host_name()), first.attempt() != 0),
      exchanges_(size()),
      barriers_(size(), [this](const Response& response) { broadcast(response); }) {}

void Attempt::set_size(int size, const std::string& host_name) {
  if (std::exchange(sized_, true)) return;
  roster_ = Roster(size, host_name, false);
  exchanges_ = Exchanges(size);
  barriers_ = RankBarriers(size, [this](const Response& response) { broadcast(response); });
}

void Attempt::place_hosts() {
  if (!slots_.has_unplaced() || !slots_.full() || outcome_) return;
  const std::int64_t total = slots_.size();
  if (total > size_limit_) {
    fail(ErrorCode::kTooLarge, "the job has ", total, " ranks; this control service's limit is ",
         size_limit_, " for it, by --max-job-size, --max-ranks or its token's quota");
  }
  slots_deadline_ = kNever;
  for (const HostSlots::Share& share : slots_.place()) {
    set_size(static_cast<int>(total), share.host->name);
    std::vector<int> ranks(share.ranks);
    std::iota(ranks.begin(), ranks.end(), share.first_rank);
    roster_.claim(*share.host, static_cast<int>(total), ranks);
    if (share.host->stream == nullptr) continue;
    share.host->stream->send(make_response([&](v1::AttachResponse& response) {
      *response.mutable_placed()->mutable_ranks() = to_ranges(ranks);
      response.mutable_placed()->set_size(size());
    }));
  }
}

bool Attempt::yields_to(const v1::Registration& registration) const {
  return (finishing_ || outcome_) && (running_ || roster_.all_claimed()) &&
         !hosts_.contains(registration.agent_id());
}

void Attempt::attach(Stream& stream, const v1::Registration& registration, const Response& greeting,
                     TimePoint now) {
  const std::vector<int> ranks = from_ranges(registration.ranks(), registration.size());
  const bool resumes = registration.attempt() != 0;
  const bool newcomer = !resumes && !registration.returning();
  if (registration.replacement() || (survives_ && !resumes && is_unplaced(registration))) {
    if (!survives_ || !registration.has_slot() || (resumes && !has(registration))) {
      fail(ErrorCode::kUnreachable, "the job that this host was to rejoin is not here");
    }
    return attach_replacement(stream, registration, greeting);
  }
  const bool of_another_attempt =
      resumes ? has_newcomer_ || (running_ && !has(registration)) : newcomer && running_;
  if (registration.survives() && !of_another_attempt) {
    survives_ = true;
    if (registration.has_membership()) adopt(registration.membership());
  }
  if (const auto known = hosts_.find(registration.agent_id());
      known != hosts_.end() && known->second.loss) {
    return turn_away(stream, *known->second.loss);
  }
  if ((roster_.all_claimed() || of_another_attempt) && !hosts_.contains(registration.agent_id())) {
    fail(ErrorCode::kAlreadyExists, "job ", quote(name_), " is already running and its ranks are ",
         "taken; wait for it to end, or choose another name");
  }
  Host& host = hosts_[registration.agent_id()];
  host.agent_id = registration.agent_id();
  host.name = plain_text(registration.host_name());
  std::optional<v1::Outcome> conflict;
  try {
    if (!is_unplaced(registration)) {
      set_size(registration.size(), host.name);
      roster_.claim(host, registration.size(), ranks);
    }
    if (registration.has_slot() && !running_ && !resumes) {
      slots_.take(host, registration.slot(), is_unplaced(registration));
    }
  } catch (const Error& error) {
    if (running_ || resumes) {
      if (host.ranks.empty() && host.stream == nullptr) hosts_.erase(registration.agent_id());
      throw;
    }
    conflict = refusal_outcome(error);
  }

  dismiss(host, absl::UnavailableError("the agent has opened another stream"));
  // It sends again what still stands.
  for (const int rank : host.ranks) exposures_.forget(rank);
  host.stream = &stream;
  host.started = resumes;
  if (!resumes) host.earlier_totals.emplace();
  host.exchanges = registration.exchanges();
  host.finished = host.exiting = false;
  return_deadline_ = kNever;
  if (is_unplaced(registration)) {
    slots_deadline_ = std::min(slots_deadline_, now + from_proto(registration.slot().timeout()));
  }
  attached_[&stream] = &host;
  if (!conflict && !outcome_) note_origin(registration);
  if (!running_ && registration.has_start_time()) start_time_ = registration.start_time();
  first_call_ = std::min(first_call_, now);
  running_ |= resumes;
  has_newcomer_ |= newcomer;

  stream.send(greeting);
  if (outcome_) {
    stream.send(announce_end(*outcome_));
    leaving_.push_back(&host);
  } else if (conflict) {
    end(*conflict, now);
  } else {
    barriers_.reconcile(registration, stream);
    catch_up(host);
    introduce_replacements(stream);
    try {
      place_hosts();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kTooLarge) stream.note_refusal(error.message());
      end(refusal_outcome(error), now);
    }
  }
  dismiss_those_done();
}

void Attempt::receive(Stream& stream, const v1::AttachRequest& request, TimePoint now) {
  if (replacements_.contains(&stream)) return handle_replacement(stream, request);
  const auto found = attached_.find(&stream);
  if (found == attached_.end()) return;
  try {
    handle(*found->second, request, now);
  } catch (const Error& error) {
    end(refusal_outcome(error), now);
  }
  if (absence_ && roster_.joined().count() != 0) end(*absence_, now);
  if (roster_.joined().complete()) groups_.answer_all();
  dismiss_those_done();
}

void Attempt::handle(Host& host, const v1::AttachRequest& request, TimePoint now) {
  using Request = v1::AttachRequest;
  if (request.has_totals()) return note_totals(host, request.totals());
  if (outcome_ && !request.has_join() && !request.has_report() && !request.has_usage()) return;
  switch (request.body_case()) {
    case Request::kJoin: return join(host, request.join(), now);
    case Request::kEndpoint: host.endpoint = request.endpoint(); return start_if_ready(now);
    case Request::kContribution: return contribute(host, request.contribution());
    case Request::kLocate: return host.stream->send(exchanges_.locate(request.locate()));
    case Request::kArrival:
      return barriers_.arrive(request.arrival(), own_ranks(host, request.arrival().ranks()), now);
    case Request::kMembership:
      return groups_.restore(request.membership().name(),
                             own_ranks(host, request.membership().ranks()));
    case Request::kGroupCall:
      if (!running_) fail(ErrorCode::kMismatch, "host ", host.name, " uses a group before join()");
      check_owner(host, request.group_call().rank());
      return groups_.call(host, request.group_call());
    case Request::kExposed: return expose(host, request.exposed());
    case Request::kWithdrawn:
      check_owner(host, request.withdrawn().rank());
      return exposures_.remove(request.withdrawn());
    case Request::kUsage:
      host.totals = Totals::of(request.usage());
      if (!host.earlier_totals) host.earlier_totals = host.totals;
      return;
    case Request::kMetricsAddress:
      host.metrics_address = Address::parse(request.metrics_address()).text();
      return;
    case Request::kStalled: return look_for_stall(host, from_proto(request.stalled()), now);
    case Request::kReport:
      inspections_.receive(host, request.report(), now);
      if (outcome_) leaving_.push_back(&host);
      return;
    case Request::kAbsence:
      if (!absence_) absence_ = tidied(request.absence());
      return;
    case Request::kEnd: return end(tidied(request.end()), now);
    case Request::kMembers:
      if (survives_) adopt(request.members());
      return;
    case Request::kDeparture:
      departure_ = tidied(request.departure());
      host.departed = true;
      return dismiss(host, absl::OkStatus());
    case Request::kWarning: warning_ = tidied(request.warning()); return;
    case Request::kFinish: return finish(host, request.finish());
    case Request::kTotals:
    case Request::kRegistration:
    case Request::BODY_NOT_SET: return;
  }
}

void Attempt::finish(Host& host, const v1::Finish& finish) {
  finishing_ = host.finished = true;
  host.exiting = finish.exiting();
  if (!host.exiting) leaving_.push_back(&host);
  if (finish.has_failure() && !late_failure_) late_failure_ = tidied(finish.failure());
  host.stream->send(
      make_response([&](auto& response) { *response.mutable_finish_noted() = finish; }));
}

void Attempt::join(Host& host, const v1::Join& join, TimePoint now) {
  if (!sized_) fail(ErrorCode::kMismatch, "host ", host.name, " joins before it has its ranks");
  roster_.join(host, join);
  if (join.has_timeout()) {
    join_deadline_ = std::min(join_deadline_, now + from_proto(join.timeout()));
  }
  start_if_ready(now);
}

void Attempt::start_if_ready(TimePoint now) {
  if (outcome_ || plan_ || !roster_.joined().complete()) return;
  const auto awaited = [](const auto& entry) {
    return !entry.second.ranks.empty() && !entry.second.endpoint;
  };
  const bool one_host = std::ssize(roster_.owner(0)->ranks) == size();
  if (!one_host && std::any_of(hosts_.begin(), hosts_.end(), awaited)) return;
  const std::vector<const Host*> hosts = roster_.hosts();
  if (roster_.survives() && std::ssize(hosts) > bootstrap::kMaxSurvivingHosts) {
    fail(ErrorCode::kTooLarge, "the job has ", hosts.size(), " hosts; the limit for one that ",
         "survives their loss is ", bootstrap::kMaxSurvivingHosts);
  }
  if (!std::exchange(running_, true)) {
    startup_ = now - first_call_;
    *known_.mutable_job()->mutable_run_time() = wall_time();
  }
  survives_ = roster_.survives();
  plan_.emplace(number_, start_time_, hosts, survives_);
  if (survives_ && !membership_) membership_ = plan_->membership();
  for (const auto& [stream, member] : attached_) catch_up(*member);
}

void Attempt::contribute(Host& host, const v1::Contribution& contribution) {
  for (const v1::Entry& entry : contribution.entries()) check_owner(host, entry.rank());
  if (!exchanges_.add(contribution)) return;
  for (const auto& [stream, member] : attached_) catch_up(*member);
}

void Attempt::expose(Host& host, const v1::ExposedPart& part) {
  const v1::Exposure& exposure = part.location().exposure();
  if (exposure.owners_size() != 1 || part.location().ports_size() != 1 ||
      exposure.element_bytes() == 0 || exposure.element_bytes() > detail::kMaxElementBytes ||
      !v1::ElementType_IsValid(exposure.type()) ||
      exposure.npy_descr().size() > detail::kMaxDescrBytes ||
      std::cmp_greater(exposure.shape_size(), kMaxArrayDimensions)) {
    fail(ErrorCode::kMismatch, "host ", host.name, " has sent a malformed exposure");
  }
  check_owner(host, exposure.owners(0).rank());
  exposures_.add(part);
  host.stream->send(make_response([&](v1::AttachResponse& response) {
    response.mutable_exposed()->set_rank(exposure.owners(0).rank());
    response.mutable_exposed()->set_handle(exposure.handle());
  }));
}

void Attempt::look_for_stall(Host& host, Duration time, TimePoint now) {
  if (!running_ || inspections_.full()) return;  // The agent asks again.
  inspections_.ask(inspections_.about_all(), now, [&host, time](const auto& ranks) {
    if (host.stream == nullptr || !all_have_waited(ranks, time)) return;
    host.stream->send(make_response([&](v1::AttachResponse& response) {
      for (const std::string& line : diagnose(ranks)) response.mutable_stall()->add_findings(line);
    }));
  });
}

void Attempt::check_owner(const Host& host, int rank) const {
  if (!roster_.owns(host, rank)) {
    fail(ErrorCode::kMismatch, "host ", host.name, " speaks for rank ", rank,
         ", which is not one of its own");
  }
}

std::vector<int> Attempt::own_ranks(const Host& host, const RankRanges& ranges) const {
  std::vector<int> ranks = from_ranges(ranges, roster_.size());
  for (const int rank : ranks) check_owner(host, rank);
  return ranks;
}

void Attempt::catch_up(Host& host) {
  if (!host.started && plan_ && !host.ranks.empty()) {
    plan_->send_to(host);
    host.started = true;
  }
  if (const auto& result = exchanges_.latest(); result && host.exchanges <= result->exchange) {
    if (result->parts.empty()) {
      if (!plan_ || host.ranks.empty()) return;
      plan_->send_shortcuts(host, *result);
    }
    for (const Response& part : result->parts) host.stream->send(part);
    host.exchanges = result->exchange + 1;
  }
}

void Attempt::detach(Stream& stream) {
  replacements_.erase(&stream);
  const auto entry = attached_.extract(&stream);
  if (!entry) return;
  Host& host = *entry.mapped();
  host.stream = nullptr;
  inspections_.excuse(host);
  if (host.finished || outcome_ || running_) return;
  // Nothing has been promised yet, so this agent or another may bring these ranks again.
  roster_.release(host);
  slots_.release(host);
  if (!slots_.has_unplaced()) slots_deadline_ = kNever;
  if (roster_.joined().count() == 0) join_deadline_ = kNever;
  std::erase(leaving_, &host);
  hosts_.erase(std::string(host.agent_id));
}

void Attempt::expire(TimePoint now) {
  inspections_.expire(now);
  if (!outcome_) barriers_.expire(now);
  if (exits_deadline_ <= now) {
    exits_deadline_ = kNever;
    for (const auto& [stream, host] : attached_) {
      if (std::exchange(host->exiting, false)) leaving_.push_back(host);
    }
  }
  if (!outcome_ && slots_.has_unplaced() && slots_deadline_ <= now) {
    end(make_outcome(v1::CAUSE_JOIN_TIMEOUT, concat("job ", quote(name_), " timed out waiting for ",
                                                    slots_.describe_missing())),
        now);
  }
  if (!outcome_ && !running_ && join_deadline_ <= now) {
    const std::vector<int> missing = roster_.joined().missing();
    end(make_outcome(v1::CAUSE_JOIN_TIMEOUT,
                     concat("job ", quote(name_), " timed out waiting for its ", roster_.size(),
                            " ranks to join; ",
                            missing.empty() ? "a host's agent has not said where it listens"
                                            : "missing: " + name_ranks(missing))),
        now);
  }
  dismiss_those_done();
}

TimePoint Attempt::next_deadline() const {
  const TimePoint always = std::min(inspections_.next_deadline(), return_deadline_);
  if (outcome_) return always;
  return std::min({always, barriers_.next_deadline(), exits_deadline_,
                   slots_.has_unplaced() ? slots_deadline_ : kNever,
                   running_ ? kNever : join_deadline_});
}

bool Attempt::over(TimePoint now) {
  if (!attached_.empty()) return false;
  const auto has_news = [this](const auto& entry) {
    const Host& host = entry.second;
    return !outcome_ && !host.loss && !host.departed && (!host.finished || host.exiting);
  };
  const bool awaits_hosts =
      running_ && (finishing_ || outcome_ || departure_) &&
      (!roster_.all_claimed() || std::any_of(hosts_.begin(), hosts_.end(), has_news));
  return_deadline_ = std::min(return_deadline_, now + kReturnTime);
  return !awaits_hosts || return_deadline_ <= now;
}

void Attempt::end(const v1::Outcome& outcome, TimePoint now) {
  if (outcome_) return;
  outcome_ = outcome;
  end_time_ = wall_time();
  broadcast(announce_end(outcome));
  inspections_.await_last_reports(now, [this](const std::vector<v1::RankState>& ranks) {
    if (sized_) last_findings_ = diagnose(ranks);
    for (const auto& [stream, host] : attached_) leaving_.push_back(host);
  });
}

void Attempt::dismiss_those_done() {
  // While hosts are still to come, those here keep the attempt alive for a moment, so that a late
  // one hears of its end and does not wait for a new attempt to fill.
  const bool gave_up = outcome_ && outcome_->cause() == v1::CAUSE_JOIN_TIMEOUT;
  if (!running_ && !roster_.all_claimed() && !gave_up) return;
  while (!leaving_.empty()) {
    Host& host = *leaving_.back();
    leaving_.pop_back();
    if ((host.finished && !host.exiting) || (outcome_ && !inspections_.awaits_last_report(host))) {
      dismiss(host, absl::OkStatus());
    }
  }
}

void Attempt::dismiss(Host& host, const absl::Status& status) {
  if (host.stream == nullptr) return;
  attached_.erase(host.stream);
  std::exchange(host.stream, nullptr)->close(status);
  inspections_.excuse(host);
}

Record Attempt::retire() {
  while (!attached_.empty()) dismiss(*attached_.begin()->second, absl::OkStatus());
  retired_ = true;
  if (!outcome_ && late_failure_) {
    (outcome_ = late_failure_)->set_after_finish(true);
  } else if (!outcome_ && !finishing_ && (warning_ || departure_)) {
    // Hosts that this service cannot see may be going on.
    (outcome_ = warning_ ? warning_ : departure_)->set_presumed(true);
  }
  while (!replacements_.empty()) {
    Stream& stream = *replacements_.begin()->first;
    if (finishing_ || (outcome_ && !outcome_->presumed())) {
      turn_away(stream, outcome_.value_or(make_outcome(
                            v1::CAUSE_EXIT, "the job has finished before this host rejoined", 0)));
    } else {
      replacements_.erase(&stream);
      stream.close(absl::UnavailableError("the job's hosts have gone"));
    }
  }
  if (!end_time_) end_time_ = wall_time();
  return full_record();
}

void Attempt::broadcast(const Response& response) {
  for (const auto& [stream, host] : attached_) stream->send(response);
}

}  // namespace farside::services
