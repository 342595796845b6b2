// farside watch.
#include <future>
#include <map>
#include <set>
#include <thread>

#include "base/failure.hpp"
#include "cli/commands.hpp"
#include "cli/job_text.hpp"
#include "cli/printing.hpp"
#include "client/admin_client.hpp"
#include "common/names.hpp"

namespace farside::services::cli {
namespace {

/// For a service that has answered before to come back.
constexpr std::chrono::minutes kServiceTimeout{5};
constexpr std::chrono::milliseconds kRedialPause{250};
/// A watch resumes this much before its last news, since a job's end is dated before it is sent.
constexpr std::chrono::seconds kOverlap{10};

/// Prints what is new about each job that a watch hears of, however often it hears of it.
class News {
 public:
  /// The states that a job has passed through since `start` are printed even if they went unheard.
  News(bool json, std::optional<WallTime> start) : json_(json), start_(start) {}

  [[nodiscard]] std::optional<WallTime> start() const { return start_; }
  void set_start(WallTime start) { start_ = start; }

  void print(const v1::Job& job) {
    Shown& shown = shown_[{job.name(), job.start_time().SerializeAsString()}];
    if (job.has_run_time() || job.state() != v1::JOB_STATE_JOINING) {
      print_passed(job, shown, v1::JOB_STATE_JOINING, job.start_time());
    }
    if (job.has_run_time()) print_passed(job, shown, v1::JOB_STATE_RUNNING, job.run_time());
    // A job whose end a restarted service is about to hear of resumes as running.
    if (job.state() < shown.state && shown.state != v1::JOB_STATE_ABANDONED && !shown.presumed) {
      return;
    }
    print_state(job, shown);
  }

  /// Forgets the jobs that no service will send again.
  void forget_before(WallTime time) {
    std::erase_if(shown_, [time](const auto& entry) { return entry.second.end < time; });
  }

 private:
  struct Shown {
    v1::JobState state = v1::JOB_STATE_UNSPECIFIED;
    bool presumed = false;
    std::uint64_t events = 0;
    WallTime end = WallTime::max();
  };

  void print_passed(const v1::Job& job, Shown& shown, v1::JobState state,
                    const google::protobuf::Timestamp& time) const {
    if (shown.state >= state || job.state() == state || !start_ || from_timestamp(time) < *start_) {
      return;
    }
    v1::Job then = job;
    then.set_state(state);
    then.clear_end_time();
    then.clear_outcome();
    then.clear_exit_code();
    then.clear_losses();
    then.clear_usage();
    print_state(then, shown, time);
  }

  void print_state(const v1::Job& job, Shown& shown,
                   std::optional<google::protobuf::Timestamp> time = std::nullopt) const {
    const bool new_state = std::exchange(shown.state, job.state()) != job.state();
    const std::uint64_t events = shown.events;
    shown.events = std::max(events, count_events(job));
    shown.presumed = job.outcome().presumed();
    shown.end = job.has_end_time() ? from_timestamp(job.end_time()) : WallTime::max();
    if (!new_state && events == shown.events) return;
    if (json_) return print_line(to_json(job));
    print_events(job, events);
    if (!new_state) return;
    v1::Job dated = job;
    if (time) *dated.mutable_end_time() = *time;
    const WallTime when =
        dated.has_end_time() ? from_timestamp(dated.end_time()) : std::chrono::system_clock::now();
    print_line(concat(format_date(when, TimeZone::kUtc), ' ', headline(dated),
                      job.has_outcome() ? ": " : "", plain_text(job.outcome().message())));
  }

  bool json_;
  std::optional<WallTime> start_;
  /// By name and start, since a service that restarts with no history numbers attempts anew.
  std::map<std::pair<std::string, std::string>, Shown> shown_;
};

/// Embedded services come and go with their jobs, so this looks for new ones without end.
[[noreturn]] void watch_embedded(const AdminOptions& options) {
  std::map<std::string, std::future<void>> watches;
  while (true) {
    std::erase_if(watches, [](const auto& watch) {
      return watch.second.wait_for(Duration::zero()) == std::future_status::ready;
    });
    for (const AdminClient& client : AdminClient::all(options)) {
      if (watches.contains(client.address())) continue;
      watches[client.address()] = std::async(std::launch::async, [client, &options] {
        News news(options.json, std::chrono::system_clock::now());
        client.watch({}, [&](const v1::WatchJobsResponse& response) {
          news.print(response.job());
          return true;
        });
      });
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
}

/// Asks after `job` until it has ended, for a watch that has lost the service or whose service has
/// lost the job's agents. Returns its last state.
v1::Job follow_through_outage(const AdminOptions& options, v1::Job job, News& printer) {
  // Agents call a service that is back within half a second.
  constexpr std::chrono::seconds kAgentTimeout{3};
  Clock::time_point service_seen = Clock::now();
  Clock::time_point agents_due = Clock::now() + kAgentTimeout;
  while (true) {
    std::this_thread::sleep_for(kRedialPause);
    try {
      // A new channel each time, since one that has failed waits ever longer to connect again.
      v1::Job news = AdminClient::for_job(options).job(job.name(), job.attempt());
      service_seen = Clock::now();
      if (!has_ended(news)) agents_due = service_seen + kAgentTimeout;
      if (news.state() == v1::JOB_STATE_ABANDONED && service_seen < agents_due) continue;
      printer.print(news);
      job = std::move(news);
      if (has_ended(job)) return job;
    } catch (const Error& error) {
      const bool away = error.code() == ErrorCode::kUnreachable;
      // Otherwise a service with no history may have yet to hear of the job.
      if (Clock::now() > (away ? service_seen + kServiceTimeout : agents_due)) throw;
      if (away) agents_due = Clock::now() + kAgentTimeout;
    }
  }
}

/// Returns when the service ends the watch in good order, or the named job has ended. That job is
/// left in `last`, and a watch that has heard of it is not resumed.
void watch_and_resume(const AdminOptions& options, News& news, std::optional<v1::Job>& last) {
  v1::WatchJobsRequest request;
  request.set_job(options.job.value_or(""));
  request.set_resumable(true);
  std::optional<WallTime> heard_until;
  TimePoint lost_at = kNever;
  const auto see = [&](const v1::WatchJobsResponse& response) {
    if (std::exchange(lost_at, kNever) != kNever) print_notice("the control service is back");
    if (response.has_job()) news.print(response.job());
    if (response.has_job() && options.job) last = response.job();
    if (response.has_time()) {
      heard_until = from_timestamp(response.time());
      if (!news.start()) news.set_start(*heard_until);
      news.forget_before(*heard_until - kServiceTimeout);
    }
    return !last || !has_ended(*last);
  };
  while (true) {
    try {
      // A new channel each time, since one that has failed waits ever longer to connect again.
      return AdminClient::for_job(options).watch(request, see);
    } catch (const Error& error) {
      if (!options.control || error.code() == ErrorCode::kDenied) throw;
      if (last) return;
      if (!heard_until || (lost_at != kNever && Clock::now() > lost_at + kServiceTimeout)) throw;
      if (lost_at == kNever) print_notice("lost the control service; waiting for it");
      lost_at = std::min(lost_at, Clock::now());
    }
    *request.mutable_since() = to_timestamp(std::max(*news.start(), *heard_until - kOverlap));
    std::this_thread::sleep_for(kRedialPause);
  }
}

}  // namespace

int watch_jobs(const AdminOptions& options) {
  if (!options.control && !options.job) watch_embedded(options);
  std::optional<v1::Job> last;
  News news(options.json, std::nullopt);
  watch_and_resume(options, news, last);
  if (!options.job) return 0;
  if (last && options.control && (!has_ended(*last) || last->state() == v1::JOB_STATE_ABANDONED)) {
    last = follow_through_outage(options, *last, news);
  }
  if (!last || !has_ended(*last)) {
    fail(ErrorCode::kUnreachable, "the control service has stopped before job ",
         quote(*options.job), " ended");
  }
  return exit_code_of(*last).value_or(kExitFailed);
}

}  // namespace farside::services::cli
