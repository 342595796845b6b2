#include "control/coordinator.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"

namespace farside::services {
namespace {

absl::Status to_status(const Error& error) {
  switch (error.code()) {
    case ErrorCode::kAlreadyExists: return absl::AlreadyExistsError(error.what());
    case ErrorCode::kMismatch: return absl::FailedPreconditionError(error.what());
    case ErrorCode::kExhausted: return absl::ResourceExhaustedError(error.what());
    case ErrorCode::kStaleHandle: return absl::AbortedError(error.what());
    default: return absl::InvalidArgumentError(error.what());
  }
}

std::string how_it_ended(const Attempt& attempt) {
  if (!attempt.outcome()) return attempt.finishing() ? "finished" : "abandoned";
  constexpr std::string_view kPrefix = "CAUSE_";
  return absl::AsciiStrToLower(v1::Cause_Name(attempt.outcome()->cause()).substr(kPrefix.size()));
}

}  // namespace

void Coordinator::receive(Stream& stream, const v1::AttachRequest& request) {
  const auto [entry, first] = streams_.try_emplace(&stream);
  if (first) {
    try {
      if (!request.has_registration()) {
        fail(ErrorCode::kInvalidArgument, "the first request must be a registration");
      }
      entry->second = request.registration().job();
      admit(stream, request.registration());
    } catch (const Error& error) {
      stream.close(to_status(error));
    }
  }
  const auto job = jobs_.find(entry->second);
  if (job == jobs_.end()) return;
  if (!first) job->second.receive(stream, request, options_.clock());
  review(job);
}

void Coordinator::admit(Stream& stream, const v1::Registration& registration) {
  check_name("job", registration.job());
  check_name("agent", registration.agent_id());
  check_name("host", registration.host_name());
  check_rank(0, registration.size());
  from_ranges(registration.ranks(), registration.size());

  const Past* past = past_of(registration.job());
  if (past != nullptr && past->outcome && past->attempt == registration.attempt()) {
    stream.send(announce_end(*past->outcome));
    stream.close(absl::OkStatus());
    return;
  }
  find_or_begin(registration)
      ->second.attach(stream, registration, make_response([&](auto& response) {
                        response.mutable_registered()->set_embedded(options_.embedded);
                      }));
}

Coordinator::Jobs::iterator Coordinator::find_or_begin(const v1::Registration& registration) {
  const std::string& name = registration.job();
  const std::uint64_t claimed = registration.attempt();
  if (const auto job = jobs_.find(name); job != jobs_.end()) {
    Attempt& attempt = job->second;
    if (claimed == attempt.number() || (claimed == 0 && !attempt.yields_to(registration))) {
      return job;
    }
    if (claimed > attempt.number()) {
      fail(ErrorCode::kAlreadyExists, "another job has taken the name ", quote(name));
    }
    if (claimed == 0) {
      attempt.dismiss_all(absl::OkStatus());
      review(job);
    }
  }

  const Past* past = past_of(name);
  std::uint64_t latest = past == nullptr ? 0 : past->attempt;
  if (const auto job = jobs_.find(name); job != jobs_.end()) latest = job->second.number();
  if (claimed != 0 && claimed < latest) {
    fail(ErrorCode::kStaleHandle, "attempt ", claimed, " of job ", quote(name),
         " is stale: attempt ", latest, " has replaced it");
  }
  if (jobs_.size() >= options_.max_jobs) {
    fail(ErrorCode::kExhausted, "the control service already has its limit of ", options_.max_jobs,
         " jobs");
  }
  const std::uint64_t number = claimed != 0 ? claimed : latest + 1;
  forget(name);
  options_.log(concat("job ", quote(name), " attempt ", number,
                      claimed != 0 ? " resumes" : " begins", ", size ", registration.size()));
  return jobs_.try_emplace(name, number, registration).first;
}

void Coordinator::detach(Stream& stream) {
  const auto entry = streams_.extract(&stream);
  if (!entry) return;
  if (const auto job = jobs_.find(entry.mapped()); job != jobs_.end()) {
    job->second.detach(stream, options_.clock());
    review(job);
  }
}

void Coordinator::arrive(Call& call, const v1::BarrierRequest& request) {
  try {
    next_deadline_ = std::min(next_deadline_, barriers_.arrive(call, request, options_.clock()));
  } catch (const Error& error) {
    call.close(to_status(error));
  }
}

void Coordinator::expire() {
  const TimePoint now = options_.clock();
  next_deadline_ = barriers_.expire(now);
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto job = next++;
    job->second.expire(now);
    review(job);
  }
}

void Coordinator::review(Jobs::iterator job) {
  const auto& [name, attempt] = *job;
  if (!attempt.deserted()) {
    next_deadline_ = std::min(next_deadline_, attempt.next_deadline());
    return;
  }
  const std::string how = how_it_ended(attempt);
  ++ended_[how];
  options_.log(concat("job ", quote(name), " attempt ", attempt.number(),
                      " ended: ", attempt.outcome() ? attempt.outcome()->message() : how));
  past_by_name_[name] = past_.insert(past_.end(), {name, attempt.number(), attempt.outcome()});
  if (past_.size() > options_.remembered_jobs) forget(past_.front().name);
  jobs_.erase(job);
}

const Coordinator::Past* Coordinator::past_of(const std::string& name) const {
  const auto found = past_by_name_.find(name);
  return found == past_by_name_.end() ? nullptr : &*found->second;
}

void Coordinator::forget(const std::string& name) {
  if (const auto entry = past_by_name_.extract(name)) past_.erase(entry.mapped());
}

ControlSummary Coordinator::summary() const {
  ControlSummary summary{.ended = ended_, .barrier_waiters = barriers_.waiters()};
  for (const auto& [name, attempt] : jobs_) summary.jobs.push_back(attempt.summary());
  return summary;
}

}  // namespace farside::services
