#include "control/admin.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <limits>

#include "base/failure.hpp"
#include "common/jobs.hpp"
#include "common/names.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/grouping.hpp"
#include "diagnosis/stacks.hpp"

namespace farside::services {
namespace {

constexpr int kJobsPerPage = 500;
constexpr int kRanksPerPage = 256;
/// A page token of `ListJobs` is one of these, and then the first name or `Place` of the page.
constexpr char kLivePage = 'l';
constexpr char kEndedPage = 'e';

int page_size(int wanted, int most) {
  if (wanted < 0) fail(ErrorCode::kInvalidArgument, "the page size is negative");
  return wanted == 0 ? most : std::min(wanted, most);
}

std::uint64_t page_number(const std::string& text) {
  std::uint64_t number = 0;
  if (!absl::SimpleAtoi(text, &number)) {
    fail(ErrorCode::kInvalidArgument, "the page token is not one that this service has given");
  }
  return number;
}

Archive::Place page_place(const std::string& token) {
  const std::size_t dot = token.starts_with(kEndedPage) ? token.find('.') : std::string::npos;
  const std::uint64_t time = page_number(dot != std::string::npos ? token.substr(1, dot - 1) : "");
  return {WallTime(WallTime::duration(time)), page_number(token.substr(dot + 1))};
}

/// Its end may lie past the job's.
void check_range(const v1::RankRange& range, int size) {
  check_rank(range.first(), size);
  if (range.last() < range.first()) {
    fail(ErrorCode::kInvalidArgument, "a range of ranks ends before it begins");
  }
}

bool is_live(v1::JobState state) {
  return state == v1::JOB_STATE_JOINING || state == v1::JOB_STATE_RUNNING;
}

/// A job runs on without its control service, and its agents call again within seconds.
bool may_come_back(const v1::Job& job) {
  const auto minute_ago = std::chrono::system_clock::now() - std::chrono::minutes(1);
  return job.state() == v1::JOB_STATE_ABANDONED &&
         job.end_time().seconds() > to_timestamp(minute_ago).seconds();
}

}  // namespace

bool AdminCall::owns_or_administers(const std::string& owner) const {
  return grant_.owns_or_administers(owner, coordinator_.embedded());
}

void AdminCall::redact(Record& record) const {
  if (owns_or_administers(record.job().owner())) return;
  record.clear_arguments();
  hide_ranks_words(*record.mutable_job(), record.mutable_findings());
}

const Attempt* AdminCall::find_live(Scope scope, const std::string& name,
                                    std::uint64_t attempt) const {
  check_name("job", name);
  grant_.require(scope, name);
  const auto found = coordinator_.jobs().find(name);
  if (found == coordinator_.jobs().end()) return nullptr;
  return attempt == 0 || attempt == found->second.number() ? &found->second : nullptr;
}

std::optional<Record> AdminCall::find_record(const std::string& name, std::uint64_t attempt) const {
  if (const Attempt* live = find_live(Scope::kRead, name, attempt)) return live->record();
  if (const Record* record = coordinator_.archive().find(name, attempt)) return *record;
  done_(absl::NotFoundError(concat("there is no ",
                                   attempt == 0 ? "" : concat("attempt ", attempt, " of "), "job ",
                                   quote(name))));
  return std::nullopt;
}

void AdminCall::refuse_as_not_live(const std::string& name, std::uint64_t attempt,
                                   absl::StatusCode if_away) const {
  const std::optional<Record> record = find_record(name, attempt);
  if (!record) return;
  if (may_come_back(record->job())) {
    return done_({if_away, concat("the control service has lost the agents of job ", quote(name),
                                  ": they were killed, or have yet to come back")});
  }
  done_(absl::FailedPreconditionError(concat("job ", quote(name), " has ended")));
}

void AdminCall::serve(const v1::ListJobsRequest& request, v1::ListJobsResponse& response) {
  grant_.require(Scope::kRead);
  const int most = page_size(request.page_size(), kJobsPerPage);
  const std::string token = request.page_token().empty() ? concat(kLivePage) : request.page_token();
  const v1::JobFilter& filter = request.filter();
  if (!filter.name().empty()) check_name("job", filter.name());
  response.set_filtered(request.has_filter());
  // False once the page is full, and the job is the next page's first.
  const auto add = [&](const v1::Job& job) {
    if (!matches(filter, job) || !grant_.covers(job.name())) return true;
    if (response.jobs_size() == most) return false;
    v1::Job& listed = *response.add_jobs() = job;
    if (!owns_or_administers(job.owner())) hide_ranks_words(listed);
    return true;
  };
  std::optional<Archive::Place> start;
  if (token.front() == kLivePage) {
    const Coordinator::Jobs& jobs = coordinator_.jobs();
    for (auto job = jobs.lower_bound(token.substr(1)); job != jobs.end(); ++job) {
      if (add(job->second.job())) continue;
      response.set_next_page_token(concat(kLivePage, job->first));
      return done_(absl::OkStatus());
    }
  } else {
    start = page_place(token);
  }
  if (request.include_ended()) {
    coordinator_.archive().visit(filter, start, [&](Archive::Place place, const Record& record) {
      if (add(record.job())) return true;
      response.set_next_page_token(
          concat(kEndedPage, place.first.time_since_epoch().count(), '.', place.second));
      return false;
    });
  }
  done_(absl::OkStatus());
}

void AdminCall::serve(const v1::DescribeJobRequest& request, v1::DescribeJobResponse& response) {
  std::optional<Record> record = find_record(request.job(), request.attempt());
  if (!record) return;
  const Attempt* live = find_live(Scope::kRead, request.job(), request.attempt());
  *response.mutable_record() =
      live != nullptr ? live->full_record() : coordinator_.full_record(std::move(*record));
  redact(*response.mutable_record());
  done_(absl::OkStatus());
}

void AdminCall::serve(const v1::GetJobRequest& request, v1::GetJobResponse& response) {
  std::optional<Record> record = find_record(request.job(), request.attempt());
  if (!record) return;
  redact(*record);
  *response.mutable_job() = record->job();
  done_(absl::OkStatus());
}

void AdminCall::serve(const v1::ListRanksRequest& request, v1::ListRanksResponse& response) {
  const Attempt* live = find_live(Scope::kRead, request.job(), 0);
  if (live == nullptr) return refuse_as_not_live(request.job(), 0);
  const int size = live->size();
  if (request.has_ranks()) check_range(request.ranks(), size);
  const std::uint64_t start =
      request.page_token().empty() ? request.ranks().first() : page_number(request.page_token());
  if (std::cmp_greater_equal(start, size)) {
    fail(ErrorCode::kInvalidArgument, "the page token lies past the job's last rank");
  }
  const auto first = static_cast<int>(start);
  const int stop =
      request.has_ranks() ? std::clamp(request.ranks().last(), first, size - 1) + 1 : size;
  const int end = std::min(stop, first + page_size(request.page_size(), kRanksPerPage));
  if (end < stop) response.set_next_page_token(concat(end));
  v1::Inspect question;
  question.mutable_ranks()->set_first(first);
  question.mutable_ranks()->set_last(end - 1);
  question.set_include_events(request.include_events());
  coordinator_.act_on(request.job(), [&](Attempt& attempt, TimePoint now) {
    attempt.inspections().ask(question, now,
                              [&response, done = done_](std::vector<v1::RankState> ranks) {
                                for (auto& rank : ranks) *response.add_ranks() = std::move(rank);
                                done(absl::OkStatus());
                              });
  });
}

void AdminCall::serve(const v1::DiagnoseJobRequest& request, v1::DiagnoseJobResponse& response) {
  std::optional<Record> record = find_record(request.job(), request.attempt());
  if (!record) return;
  redact(*record);
  *response.mutable_job() = record->job();
  *response.mutable_findings() = record->findings();
  if (!is_live(response.job().state())) return done_(absl::OkStatus());
  if (request.include_stacks() && !owns_or_administers(record->job().owner())) {
    fail(ErrorCode::kDenied, "only the owner of job ", quote(request.job()),
         " and admins may read its stacks");
  }
  coordinator_.act_on(request.job(), [&](Attempt& attempt, TimePoint now) {
    v1::Inspect question = attempt.inspections().about_all();
    std::optional<v1::RankRange> focus;
    if (request.has_ranks()) {
      check_range(request.ranks(), attempt.size());
      if (request.ranks().last() - request.ranks().first() >= kRanksPerPage) {
        fail(ErrorCode::kTooLarge, "why explains up to ", kRanksPerPage, " chosen ranks at a time");
      }
      focus = *question.mutable_detailed() = request.ranks();
    }
    question.set_include_stacks(request.include_stacks());
    attempt.inspections().ask(
        question, now,
        [&response, focus, sums_up = question.grouped() && !focus,
         with_stacks = request.include_stacks(), done = done_](const auto& states) {
          for (const auto& line : diagnose(states, focus)) response.add_findings(line);
          if (sums_up) {
            for (v1::RankGroup& row : summarize(states)) *response.add_summary() = std::move(row);
          }
          if (with_stacks) *response.mutable_stacks() = merge_stacks(states, focus);
          done(absl::OkStatus());
        });
  });
}

void AdminCall::serve(const v1::AbortJobRequest& request, v1::AbortJobResponse& response) {
  const Attempt* live = find_live(grant_.has(Scope::kJoin) ? Scope::kJoin : Scope::kAdmin,
                                  request.job(), request.attempt());
  if (live != nullptr && !owns_or_administers(live->owner())) {
    fail(ErrorCode::kDenied, "job ", quote(request.job()), " is not of the token ",
         quote(grant_.name), ", which lacks the scope 'admin'");
  }
  if ((live == nullptr || !is_live(live->state())) && !grant_.has(Scope::kRead)) {
    return done_(absl::NotFoundError(concat("there is no live job ", quote(request.job()))));
  }
  if (live == nullptr || !is_live(live->state())) {
    return refuse_as_not_live(request.job(), request.attempt());
  }
  const std::string message =
      concat("job ", quote(request.job()), " was aborted by the holder of token ",
             quote(grant_.name), request.reason().empty() ? "" : ": ", request.reason());
  coordinator_.act_on(request.job(), [&](Attempt& attempt, TimePoint now) {
    attempt.end(make_outcome(v1::CAUSE_ABORTED, message), now);
    *response.mutable_job() = attempt.job();
  });
  done_(absl::OkStatus());
}

void AdminCall::serve(const v1::GetAccessRequest& /*request*/, v1::GetAccessResponse& response) {
  response.set_name(plain_text(grant_.name));
  for (std::size_t scope = 0; scope < kScopeNames.size(); ++scope) {
    if (grant_.has(static_cast<Scope>(scope)))
      response.add_scopes(std::string(kScopeNames.at(scope)));
  }
  for (const std::string& pattern : grant_.jobs) response.add_jobs(plain_text(pattern));
  response.set_version(FARSIDE_VERSION);
  done_(absl::OkStatus());
}

const Attempt* AdminCall::find_running(const std::string& name) const {
  const Attempt* live = find_live(Scope::kRead, name, 0);
  if (live == nullptr || !is_live(live->state()) || live->finishing()) {
    refuse_as_not_live(name, 0, absl::StatusCode::kUnavailable);
    return nullptr;
  }
  if (live->state() == v1::JOB_STATE_JOINING || live->heard_from_all()) return live;
  done_(absl::UnavailableError(concat("not all hosts of job ", quote(name), " are back yet")));
  return nullptr;
}

void AdminCall::serve(const v1::LocateExposuresRequest& request,
                      v1::LocateExposuresResponse& response) {
  const Attempt* live = find_running(request.job());
  if (live == nullptr) return;
  const auto name = request.has_name() ? std::optional(request.name()) : std::nullopt;
  for (v1::Location& location : live->exposures().locate(name)) {
    if (!grant_.has(Scope::kWrite)) {
      location.clear_write_key();
      for (v1::GuestPort& port : *location.mutable_ports()) port.clear_writer_secret();
    }
    *response.add_locations() = std::move(location);
  }
  done_(absl::OkStatus());
}

void AdminCall::serve(const v1::GetGroupRequest& request, v1::GetGroupResponse& response) {
  check_name("group", request.name());
  const Attempt* live = find_running(request.job());
  if (live == nullptr) return;
  for (const int rank : live->groups().members_of(request.name())) response.add_members(rank);
  done_(absl::OkStatus());
}

void AdminCall::serve(const v1::AnnounceGatewayRequest& request,
                      v1::AnnounceGatewayResponse& /*response*/) {
  grant_.require(coordinator_.embedded() ? Scope::kJoin : Scope::kAdmin);
  if (!coordinator_.embedded() && !grant_.jobs.empty()) {
    fail(ErrorCode::kDenied, "the token ", quote(grant_.name), " is not for all jobs");
  }
  const v1::GatewayAddress& address = request.address();
  if (!address.host().empty()) check_name("host", address.host());
  if (address.port() < 1 || address.port() > UINT16_MAX) {
    fail(ErrorCode::kInvalidArgument, "the port must be from 1 to 65535");
  }
  coordinator_.gateways().announce(address, coordinator_.now());
  done_(absl::OkStatus());
}

void AdminCall::serve(const v1::FindGatewaysRequest& /*request*/,
                      v1::FindGatewaysResponse& response) {
  if (coordinator_.gateways().drop_silent(coordinator_.now())) coordinator_.start_gateway();
  response = coordinator_.gateways().find(coordinator_.now());
  done_(absl::OkStatus());
}

}  // namespace farside::services
