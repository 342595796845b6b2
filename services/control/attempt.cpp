#include "control/attempt.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"

namespace farside::services {

Response announce_end(const v1::Outcome& outcome) {
  return make_response([&](auto& response) { *response.mutable_ended() = outcome; });
}

Attempt::Attempt(std::uint64_t number, const v1::Registration& first)
    : name_(first.job()),
      number_(number),
      roster_(first.size(), plain_text(first.host_name())),
      exchanges_(first.size()),
      barriers_(first.size(), [this](const Response& response) { broadcast(response); }) {}

bool Attempt::yields_to(const v1::Registration& registration) const {
  return finishing_ && (running_ || roster_.all_claimed()) &&
         !hosts_.contains(registration.agent_id());
}

void Attempt::attach(Stream& stream, const v1::Registration& registration,
                     const Response& greeting) {
  const std::vector<int> ranks = from_ranges(registration.ranks(), registration.size());
  const bool resumes = registration.attempt() != 0;
  if (roster_.all_claimed() && !hosts_.contains(registration.agent_id())) {
    fail(ErrorCode::kAlreadyExists, "job ", quote(name_), " is already running and its ranks are ",
         "taken; wait for it to end, or choose another name");
  }
  Host& host = hosts_[registration.agent_id()];
  host.agent_id = registration.agent_id();
  host.name = plain_text(registration.host_name());
  std::optional<v1::Outcome> conflict;
  try {
    roster_.claim(host, registration.size(), ranks);
  } catch (const Error& error) {
    if (running_ || resumes) {
      if (host.ranks.empty() && host.stream == nullptr) hosts_.erase(registration.agent_id());
      throw;
    }
    conflict = refusal_outcome(error);
  }

  dismiss(host, absl::UnavailableError("the agent has opened another stream"));
  expect_back(host, kNever);
  host.stream = &stream;
  host.started = resumes;
  host.exchanges = registration.exchanges();
  host.finished = false;
  attached_[&stream] = &host;
  running_ |= resumes;

  stream.send(greeting);
  if (outcome_) {
    stream.send(announce_end(*outcome_));
  } else if (conflict) {
    end(*conflict);
  } else {
    barriers_.reconcile(registration, stream);
    catch_up(host);
  }
  dismiss_those_done();
}

void Attempt::receive(Stream& stream, const v1::AttachRequest& request, TimePoint now) {
  const auto found = attached_.find(&stream);
  if (found == attached_.end()) return;
  try {
    handle(*found->second, request, now);
  } catch (const Error& error) {
    end(refusal_outcome(error));
  }
  if (absence_ && roster_.joined().count() != 0) end(*absence_);
  dismiss_those_done();
}

void Attempt::handle(Host& host, const v1::AttachRequest& request, TimePoint now) {
  const auto tidy = [](v1::Outcome outcome) {
    outcome.set_message(plain_text(outcome.message()));
    if (!v1::Cause_IsValid(outcome.cause())) outcome.clear_cause();
    return outcome;
  };
  if (request.has_join()) return join(host, request.join(), now);
  if (outcome_) return;
  if (request.has_contribution()) {
    contribute(host, request.contribution());
  } else if (request.has_arrival()) {
    const std::vector<int> ranks = from_ranges(request.arrival().ranks(), roster_.size());
    for (const int rank : ranks) check_owner(host, rank);
    barriers_.arrive(request.arrival(), ranks, now);
  } else if (request.has_usage()) {
    host.usage = request.usage();
  } else if (request.has_absence()) {
    if (!absence_) absence_ = tidy(request.absence());
  } else if (request.has_end()) {
    end(tidy(request.end()));
  } else if (request.has_finish()) {
    if (!std::exchange(host.finished, true)) leaving_.push_back(&host);
    finishing_ = true;
  }
}

void Attempt::join(Host& host, const v1::Join& join, TimePoint now) {
  roster_.join(host, join);
  if (outcome_ || !layout_.empty()) return;
  if (join.has_timeout()) {
    join_deadline_ = std::min(join_deadline_, now + from_proto(join.timeout()));
  }
  if (!roster_.joined().complete()) return;
  running_ = true;
  layout_ = roster_.layout(number_);
  for (const auto& [stream, member] : attached_) catch_up(*member);
}

void Attempt::contribute(Host& host, const v1::Contribution& contribution) {
  for (const v1::Entry& entry : contribution.entries()) check_owner(host, entry.rank());
  if (!exchanges_.add(contribution)) return;
  for (const auto& [stream, member] : attached_) catch_up(*member);
}

void Attempt::check_owner(const Host& host, int rank) const {
  if (!roster_.owns(host, rank)) {
    fail(ErrorCode::kMismatch, "host ", host.name, " speaks for rank ", rank,
         ", which is not one of its own");
  }
}

void Attempt::catch_up(Host& host) {
  if (!host.started && !layout_.empty()) {
    for (const Response& part : layout_) host.stream->send(part);
    host.started = true;
  }
  if (const auto& result = exchanges_.latest(); result && host.exchanges <= result->exchange) {
    for (const Response& part : result->parts) host.stream->send(part);
    host.exchanges = result->exchange + 1;
  }
}

void Attempt::detach(Stream& stream, TimePoint now) {
  const auto entry = attached_.extract(&stream);
  if (!entry) return;
  Host& host = *entry.mapped();
  host.stream = nullptr;
  if (host.finished || outcome_) return;
  if (running_) {
    expect_back(host, now + kHostGrace);
    return;
  }
  // Nothing has been promised yet, so this agent or another may bring these ranks again.
  roster_.release(host);
  if (roster_.joined().count() == 0) join_deadline_ = kNever;
  std::erase(leaving_, &host);
  hosts_.erase(std::string(host.agent_id));
}

void Attempt::expect_back(Host& host, TimePoint lost_at) {
  away_.erase({host.lost_at, &host});
  host.lost_at = lost_at;
  if (lost_at != kNever) away_.insert({lost_at, &host});
}

void Attempt::expire(TimePoint now) {
  if (outcome_) return;
  barriers_.expire(now);
  if (!running_ && join_deadline_ <= now) {
    end(make_outcome(v1::CAUSE_JOIN_TIMEOUT,
                     concat("job ", quote(name_), " timed out waiting for its ", roster_.size(),
                            " ranks to join; missing: ", name_ranks(roster_.joined().missing()))));
    dismiss_all(absl::OkStatus());
  } else if (!away_.empty() && away_.begin()->first <= now) {
    end(make_outcome(v1::CAUSE_HOST_LOST,
                     concat("lost the agent of ", away_.begin()->second->describe())));
    dismiss_those_done();
  }
}

TimePoint Attempt::next_deadline() const {
  if (outcome_) return kNever;
  return std::min({barriers_.next_deadline(), running_ ? kNever : join_deadline_,
                   away_.empty() ? kNever : away_.begin()->first});
}

void Attempt::end(const v1::Outcome& outcome) {
  if (outcome_) return;
  outcome_ = outcome;
  broadcast(announce_end(outcome));
}

void Attempt::dismiss_those_done() {
  // While hosts are still to come, those here keep the attempt alive for a moment, so that a late
  // one hears of its end and does not wait for a new attempt to fill.
  if (!running_ && !roster_.all_claimed()) return;
  for (Host* host : std::exchange(leaving_, {})) {
    if (host->finished) dismiss(*host, absl::OkStatus());
  }
  if (outcome_) dismiss_all(absl::OkStatus());
}

void Attempt::dismiss(Host& host, const absl::Status& status) {
  if (host.stream == nullptr) return;
  attached_.erase(host.stream);
  std::exchange(host.stream, nullptr)->close(status);
}

void Attempt::dismiss_all(const absl::Status& status) {
  while (!attached_.empty()) dismiss(*attached_.begin()->second, status);
}

void Attempt::broadcast(const Response& response) {
  for (const auto& [stream, host] : attached_) stream->send(response);
}

JobSummary Attempt::summary() const {
  JobSummary job{.name = name_,
                 .attempt = number_,
                 .running = running_,
                 .size = roster_.size(),
                 .joined = roster_.joined().count(),
                 .hosts = attached_.size(),
                 .barriers = barriers_.passed()};
  for (const auto& [id, host] : hosts_) {
    job.segments += host.usage.segments();
    job.segment_bytes += host.usage.segment_bytes();
  }
  return job;
}

}  // namespace farside::services
