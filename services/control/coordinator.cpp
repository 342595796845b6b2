#include "control/coordinator.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"
#include "control/control_metrics.hpp"
#include "rpc/status.hpp"

namespace farside::services {
namespace {

/// How long an embedded service outlives its own host's ranks for the exits of the others'.
constexpr Duration kLastExitsTime = std::chrono::milliseconds(300);

}  // namespace

Coordinator::Coordinator(CoordinatorOptions options)
    : options_(std::move(options)),
      archive_(options_.limits.kept_jobs, options_.limits.kept_for),
      watches_(options_.limits.watches) {
  for (Record& record : std::exchange(options_.past, {})) {
    if (record.job().state() == v1::JOB_STATE_RUNNING) {
      record.mutable_job()->set_state(v1::JOB_STATE_ABANDONED);
      *record.mutable_job()->mutable_end_time() = to_timestamp(std::chrono::system_clock::now());
      record.add_findings(
          "the control service stopped while it ran, and has not heard of it since");
      options_.keep(record);
    }
    if (record.job().state() == v1::JOB_STATE_ABANDONED) {
      next_deadline_ = names_kept_until_ = options_.clock() + kReturnTime;
      unheard_.emplace(record.job().name(), record.job().attempt());
    }
    archive_.add(std::move(record));
  }
  prune();
}

void Coordinator::archive(Record record) {
  archive_.add(std::move(record));
  prune();
}

void Coordinator::prune() {
  const WallTime wall_time = std::chrono::system_clock::now();
  for (const Archive::Pruned& pruned : archive_.prune(wall_time)) {
    for (const AttemptId& attempt : pruned.attempts) options_.drop(attempt);
    options_.log(pruned.describe());
  }
  if (const std::optional<WallTime> next = archive_.next_expiry()) {
    next_deadline_ = std::min(next_deadline_, now() + (*next - wall_time));
  }
}

Record Coordinator::full_record(Record record) const {
  if (record.hosts().empty()) options_.recall(record);
  return record;
}

void Coordinator::receive(Stream& stream, const v1::AttachRequest& request) {
  const auto [entry, first] = streams_.try_emplace(&stream);
  if (first) {
    try {
      if (!request.has_registration()) {
        fail(ErrorCode::kInvalidArgument, "the first request must be a registration");
      }
      v1::Registration registration = request.registration();
      check(registration);
      // A job that runs is never kept from its service.
      if (std::ssize(streams_) > options_.limits.hosts && registration.attempt() == 0) {
        fail(ErrorCode::kExhausted, "the control service already has its limit of ",
             options_.limits.hosts, " hosts; see --max-hosts");
      }
      registration.set_job(entry->second = name_for(registration));
      admit(stream, registration);
    } catch (const Error& error) {
      stream.close(to_status(error));
    }
  }
  const auto job = jobs_.find(entry->second);
  if (job == jobs_.end()) return;
  if (request.has_exposed()) start_gateway();
  const std::size_t stored_bytes = job->second.stored_bytes();
  if (!first) job->second.receive(stream, request, options_.clock());
  if (job->second.stored_bytes() > stored_bytes) limit_storage(job->second);
  review(job);
}

void Coordinator::limit_storage(Attempt& attempt) {
  std::size_t bytes = 0;
  for (const auto& [name, job] : jobs_) bytes += job.stored_bytes();
  if (bytes <= options_.limits.stored_bytes()) return;
  attempt.end(
      make_outcome(v1::CAUSE_LIMIT,
                   concat("the addresses and exposures of the control service's ranks take more "
                          "than its limit of ",
                          format_bytes(options_.limits.stored_bytes()), "; see --max-ranks")),
      now());
}

void Coordinator::start_gateway() {
  if (!options_.start_gateway) return;
  gateways_.expect(now());
  options_.start_gateway();
}

std::string Coordinator::name_for(const v1::Registration& registration) const {
  if (registration.launch().empty()) return registration.job();
  std::string own = concat(registration.job(), '@', registration.launch());
  const auto holder = jobs_.find(registration.job());
  const bool taken =
      holder != jobs_.end() && registration.attempt() == 0 && !holder->second.launch().empty() &&
      holder->second.launch() != registration.launch() && !holder->second.yields_to(registration);
  if (!taken && !registration.renamed() && !jobs_.contains(own)) return registration.job();
  check_name("job", own);
  return own;
}

void Coordinator::check(const v1::Registration& registration) const {
  check_name("job", registration.job());
  check_name("agent", registration.agent_id());
  check_name("host", registration.host_name());
  if (registration.has_slot()) {
    check_rank(registration.slot().index(), registration.slot().hosts());
    check_rank(0, registration.slot().ranks());
    if (registration.ranks().empty()) return;
  }
  check_rank(0, registration.size());
  if (registration.size() > options_.limits.job_size) {
    fail(ErrorCode::kExhausted, "the job has ", registration.size(),
         " ranks; this control service's limit is ", options_.limits.job_size);
  }
  from_ranges(registration.ranks(), registration.size());
}

void Coordinator::admit(Stream& stream, const v1::Registration& registration) {
  const Record* past = archive_.find(registration);
  if (past != nullptr && past->job().state() == v1::JOB_STATE_FINISHED) {
    if (registration.has_late_failure()) amend(*past, registration.late_failure());
    return stream.close(absl::OkStatus());
  }
  if (past != nullptr && past->job().has_outcome() && !past->job().outcome().presumed()) {
    stream.send(announce_end(past->job().outcome()));
    return stream.close(absl::OkStatus());
  }
  const auto live = jobs_.find(registration.job());
  if (registration.replacement() && live == jobs_.end()) {
    fail(ErrorCode::kUnreachable, "the job that this host was to rejoin is not here");
  }
  if (live != jobs_.end()) check_owner(live->second, registration, stream.grant);
  if (registration.survives() && !registration.replacement() && live != jobs_.end() &&
      live->second.has_no_placed_host()) {
    live->second.send_agents_away();
    jobs_.erase(live);
  }
  const Response greeting = make_response([&](auto& response) {
    response.mutable_registered()->set_embedded(options_.embedded);
    response.mutable_registered()->set_job(registration.job());
  });
  find_or_begin(registration, stream.grant)
      ->second.attach(stream, registration, greeting, options_.clock());
}

void Coordinator::check_owner(const Attempt& live, const v1::Registration& registration,
                              const Grant& grant) const {
  const bool is_new = registration.attempt() == 0 || registration.replacement();
  if (!is_new || live.yields_to(registration) || options_.embedded || grant.has(Scope::kAdmin) ||
      live.owner() == grant.owner) {
    return;
  }
  fail(ErrorCode::kDenied, "job ", quote(registration.job()), " is already running for the token ",
       quote(live.owner()),
       "; give all its hosts tokens of that name, or choose another name for the job");
}

void Coordinator::amend(Record record, const v1::Outcome& failure) {
  add_late_failure(record, failure);
  options_.keep(record);
  const v1::Job& job = record.job();
  ended_totals_.amend(job);
  options_.log(concat("job ", quote(job.name()), " attempt ", job.attempt(),
                      " has failed: ", job.outcome().message()));
  archive(std::move(record));
}

int Coordinator::check_room(const v1::Registration& registration, const Grant& grant) const {
  const ControlLimits& limits = options_.limits;
  // Hosts may differ, so this is the least. The size is checked again once all are here.
  const std::int64_t size =
      registration.size() != 0
          ? registration.size()
          : std::min<std::int64_t>(limits.job_size, std::int64_t{registration.slot().hosts()} - 1 +
                                                        registration.slot().ranks());
  std::int64_t ranks = size;
  std::int64_t own_ranks = 0;
  int own_jobs = 0;
  for (const auto& [other, attempt] : jobs_) {
    ranks += attempt.size();
    if (attempt.owner() != grant.owner) continue;
    own_ranks += attempt.size();
    ++own_jobs;
  }
  if (grant.max_jobs && own_jobs >= *grant.max_jobs) {
    fail(ErrorCode::kExhausted, "the token ", quote(grant.name), " already has its quota of ",
         *grant.max_jobs, " live jobs");
  }
  if (grant.max_ranks && own_ranks + size > *grant.max_ranks) {
    fail(ErrorCode::kExhausted, "with this job the token ", quote(grant.name), " would have ",
         own_ranks + size, " ranks, and its quota is ", *grant.max_ranks);
  }
  if (ranks > limits.ranks) {
    fail(ErrorCode::kExhausted, "with this job the control service would have ", ranks,
         " ranks, and its limit is ", limits.ranks, "; see --max-ranks");
  }
  std::int64_t room = std::min<std::int64_t>(limits.job_size, limits.ranks - (ranks - size));
  if (grant.max_ranks) room = std::min(room, *grant.max_ranks - own_ranks);
  return static_cast<int>(room);
}

Coordinator::Jobs::iterator Coordinator::find_or_begin(const v1::Registration& registration,
                                                       const Grant& grant) {
  const std::string& name = registration.job();
  const Record* own_past = archive_.find(registration);
  const std::uint64_t claimed =
      own_past != nullptr ? own_past->job().attempt() : registration.attempt();
  if (const auto job = jobs_.find(name); job != jobs_.end()) {
    Attempt& attempt = job->second;
    if (attempt.has(registration) || claimed == attempt.number() ||
        (claimed == 0 && !attempt.yields_to(registration))) {
      return job;
    }
    if (claimed > attempt.number()) {
      fail(ErrorCode::kAlreadyExists, "another job has taken the name ", quote(name));
    }
    if (claimed == 0) retire(job);
  }

  const Record* past = archive_.find(name);
  std::uint64_t latest = past == nullptr ? 0 : past->job().attempt();
  if (const auto job = jobs_.find(name); job != jobs_.end()) latest = job->second.number();
  if (claimed != 0 && claimed < latest) {
    fail(ErrorCode::kStaleHandle, "attempt ", claimed, " of job ", quote(name),
         " is stale: attempt ", latest, " has replaced it");
  }
  if (std::ssize(jobs_) >= options_.limits.jobs) {
    fail(ErrorCode::kExhausted, "the control service already has its limit of ",
         options_.limits.jobs, " jobs");
  }
  // A job that runs is never kept from its service.
  const int size_limit = claimed == 0 ? check_room(registration, grant) : options_.limits.job_size;
  if (claimed == 0 && past != nullptr && past->job().state() == v1::JOB_STATE_ABANDONED &&
      options_.clock() < names_kept_until_) {
    fail(ErrorCode::kUnreachable, "the service has just started, and job ", quote(name),
         " may still be running");
  }
  // Another run may have had this one's number while it was away.
  const std::uint64_t number = own_past != nullptr ? claimed : std::max(claimed, latest + 1);
  const Record* recorded = archive_.find(registration);
  Record earlier = recorded != nullptr ? *recorded : Record();
  if (earlier.job().owner().empty()) earlier.mutable_job()->set_owner(grant.owner);
  archive_.erase(name, number);
  options_.log(concat("job ", quote(name), " attempt ", number,
                      claimed != 0 ? " resumes, " : " begins, ",
                      registration.size() != 0 ? concat("size ", registration.size())
                                               : concat(registration.slot().hosts(), " hosts")));
  return jobs_.try_emplace(name, number, registration, size_limit, std::move(earlier)).first;
}

void Coordinator::detach(Stream& stream) {
  const auto entry = streams_.extract(&stream);
  if (!entry) return;
  if (const auto job = jobs_.find(entry.mapped()); job != jobs_.end()) {
    job->second.detach(stream);
    review(job);
  }
}

void Coordinator::detach_soon(std::unique_ptr<Stream> stream) {
  closed_streams_.emplace_back(now() + kReturnTime, std::move(stream));
  next_deadline_ = std::min(next_deadline_, closed_streams_.back().first);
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
  prune();
  if (now < names_kept_until_) {
    next_deadline_ = std::min(next_deadline_, names_kept_until_);
  } else {
    for (const auto& [name, attempt] : std::exchange(unheard_, {})) {
      const Record* record = archive_.find(name, attempt);
      if (record == nullptr || record->job().state() != v1::JOB_STATE_ABANDONED) continue;
      watches_.publish_abandoned(record->job());
    }
  }
  for (; !closed_streams_.empty(); closed_streams_.pop_front()) {
    const auto& [deadline, stream] = closed_streams_.front();
    if (deadline > now) {
      next_deadline_ = std::min(next_deadline_, deadline);
      break;
    }
    detach(*stream);
  }
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto job = next++;
    job->second.expire(now);
    review(job);
  }
}

void Coordinator::act_on(const std::string& name,
                         const std::function<void(Attempt&, TimePoint)>& action) {
  const auto job = jobs_.find(name);
  action(job->second, options_.clock());
  review(job);
}

void Coordinator::wind_down() {
  winding_down_ = true;
  for (auto& [name, attempt] : jobs_) {
    attempt.await_exits_until(now() + kLastExitsTime);
    next_deadline_ = std::min(next_deadline_, attempt.next_deadline());
  }
  if (jobs_.empty()) watches_.close_all(absl::OkStatus());
}

void Coordinator::prepare_to_stop() {
  stopping_ = true;
  watches_.close_all(absl::UnavailableError("the service is stopping"));
}

void Coordinator::review(Jobs::iterator job) {
  Attempt& attempt = job->second;
  if (attempt.over(now())) return retire(job);
  next_deadline_ = std::min(next_deadline_, attempt.next_deadline());
  publish(attempt);
}

void Coordinator::retire(Jobs::iterator job) {
  Record record = job->second.retire();
  options_.keep(record);
  publish(job->second);
  ended_totals_.close(job->second.summary(), record.job(), options_.clock());
  jobs_.erase(job);
  const v1::Job& ended = record.job();
  const bool goes_on = stopping_ && ended.state() == v1::JOB_STATE_ABANDONED;
  options_.log(concat("job ", quote(ended.name()), " attempt ", ended.attempt(),
                      goes_on ? " goes on without the service"
                              : " ended: " + (ended.has_outcome() ? ended.outcome().message()
                                                                  : how_it_ended(ended))));
  archive(std::move(record));
  if (winding_down_) wind_down();
}

void Coordinator::publish(Attempt& attempt) {
  const bool new_state = std::exchange(attempt.published, attempt.state()) != attempt.state();
  const bool news =
      std::exchange(attempt.published_events, attempt.host_events()) != attempt.host_events() ||
      new_state;
  if (news && attempt.state() != v1::JOB_STATE_JOINING) options_.keep(attempt.full_record());
  if (new_state && attempt.state() == v1::JOB_STATE_RUNNING) {
    if (const auto startup = attempt.startup()) ended_totals_.note_start(*startup);
  }
  if (news && !watches_.empty()) watches_.publish(attempt.job());
}

Metrics Coordinator::metrics() const {
  std::vector<JobSummary> live;
  for (const auto& [name, attempt] : jobs_) live.push_back(attempt.summary());
  return control_metrics(live, ended_totals_, barriers_.waiters(), options_.clock());
}

std::vector<ScrapeTarget> Coordinator::targets() const {
  std::vector<ScrapeTarget> targets;
  for (const auto& [name, attempt] : jobs_) attempt.add_targets(targets);
  return targets;
}

}  // namespace farside::services
