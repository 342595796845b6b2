// farside jobs, status, why, watch and abort.
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <google/protobuf/util/time_util.h>
#include <unistd.h>

#include <future>
#include <map>
#include <set>
#include <thread>

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"
#include "cli/printing.hpp"
#include "client/admin_client.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/grouping.hpp"

namespace farside::services::cli {
namespace {

using google::protobuf::util::TimeUtil;

std::string state_name(const v1::Job& job) {
  constexpr std::string_view kPrefix = "JOB_STATE_";
  const std::string& name = v1::JobState_Name(job.state());
  return name.empty() ? "unknown" : absl::AsciiStrToLower(name.substr(kPrefix.size()));
}

std::string time_run(const v1::Job& job) {
  const auto end =
      job.has_end_time() ? job.end_time() : to_timestamp(std::chrono::system_clock::now());
  return format_roughly(from_proto(end - job.start_time()));
}

std::string headline(const v1::Job& job) {
  std::string line =
      concat("job ", quote(job.name()), " attempt ", job.attempt(), ": ", state_name(job));
  if (job.has_outcome()) line += concat(" with code ", job.outcome().exit_code());
  const std::uint64_t missing = job.losses().lost() - job.losses().rejoined();
  return concat(line, has_ended(job) ? " after " : " for ", time_run(job), ", ", job.size(),
                job.size() == 1 ? " rank on " : " ranks on ", job.hosts(),
                job.hosts() == 1 ? " host" : " hosts",
                missing == 0 ? "" : concat(", ", missing, " of them lost"));
}

std::uint64_t count_events(const v1::Job& job) {
  return job.losses().lost() + job.losses().recovered() + job.losses().rejoined();
}

/// The job's losses and recoveries, after the first `shown`.
void print_events(const v1::Job& job, std::uint64_t shown = 0) {
  std::uint64_t number = count_events(job) - job.losses().events_size();
  for (const v1::HostEvent& event : job.losses().events()) {
    if (++number <= shown) continue;
    print_line(concat(TimeUtil::ToString(TimeUtil::SecondsToTimestamp(event.time().seconds())),
                      " job ", quote(job.name()), ": ", plain_text(event.message())));
  }
}

std::vector<std::string> rank_row(const v1::RankState& rank) {
  std::vector<std::string> transports;
  std::uint64_t operations = 0;
  std::uint64_t bytes = 0;
  for (const v1::Traffic& traffic : rank.traffic()) {
    transports.push_back(traffic.transport());
    operations += traffic.operations();
    bytes += traffic.bytes();
  }
  std::string doing = describe_activity(rank);
  if (rank.has_wait()) {
    doing += concat(" (", format_roughly(from_proto(rank.wait().duration())), ')');
  }
  return {concat(rank.rank()),
          rank.host().empty() ? "-" : rank.host(),
          rank.pid() == 0 ? "-" : concat(rank.pid()),
          short_bytes(rank.segment_bytes()),
          transports.empty() ? "-" : absl::StrJoin(transports, ","),
          rank.devices().empty() ? "-" : rank.devices(),
          concat(operations),
          short_bytes(bytes),
          doing};
}

/// One row for each set of a rank's connections that are alike.
void print_connections(const std::vector<v1::RankState>& ranks) {
  std::vector<std::vector<std::string>> rows{{"RANK", "TO", "TRANSPORT", "PROTECTION", "STATE"}};
  for (const v1::RankState& rank : ranks) {
    for (const v1::Connections& alike : rank.connections()) {
      rows.push_back({concat(rank.rank()),
                      name_ranks(from_ranges(alike.peers(), bootstrap::kMaxJobSize)),
                      alike.transport(), alike.protection(), alike.state()});
    }
  }
  if (rows.size() == 1) return;
  print_line("");
  print_table(rows);
}

void print_summary(const v1::DiagnoseJobResponse& diagnosis) {
  constexpr std::size_t kLongestList = 60;
  std::vector<std::vector<std::string>> rows{{"RANKS", "DOING", "WHICH"}};
  for (const v1::RankGroup& group : diagnosis.summary()) {
    std::string list = group.ranks().substr(group.ranks().find(' ') + 1);
    if (list.size() > kLongestList) list = list.substr(0, list.rfind(',', kLongestList)) + ",...";
    rows.push_back({concat(group.count()), plain_text(group.doing()), plain_text(list)});
  }
  if (rows.size() == 1) return;
  print_table(rows);
  print_line("");
}

/// A large job has a `summary`, and only a page of `ranks`.
void print_status(const v1::Job& job, const v1::DiagnoseJobResponse& summary,
                  const std::vector<v1::RankState>& ranks, bool json) {
  if (json) {
    const auto append = [](std::string* out, const auto& rank) { *out += to_json(rank); };
    return print_line(concat(R"({"job":)", to_json(job), R"(,"ranks":[)",
                             absl::StrJoin(ranks, ",", append), "]}"));
  }
  print_line(headline(job));
  if (job.has_outcome()) print_line(plain_text(job.outcome().message()));
  print_events(job);
  if (ranks.empty()) return;
  print_summary(summary);
  std::vector<std::vector<std::string>> rows{
      {"RANK", "HOST", "PID", "MEMORY", "TRANSPORTS", "DEVICES", "OPERATIONS", "TRAFFIC", "DOING"}};
  for (const v1::RankState& rank : ranks) rows.push_back(rank_row(rank));
  print_table(rows);
  print_connections(ranks);
  if (summary.summary().empty()) return;
  print_line(concat("\nthese are the first ", ranks.size(), " of ", job.size(), " ranks; --ranks ",
                    ranks.size(), '-', 2 * ranks.size() - 1, " shows the next"));
}

/// Prints what is new about each job that a watch hears of.
class News {
 public:
  explicit News(bool json) : json_(json) {}

  void print(const v1::Job& job) {
    const std::pair key{job.name(), job.attempt()};
    Shown& shown = shown_[key];
    const bool new_state = std::exchange(shown.state, job.state()) != job.state();
    const std::uint64_t events = std::exchange(shown.events, count_events(job));
    if (has_ended(job) && job.state() != v1::JOB_STATE_ABANDONED) shown_.erase(key);
    if (!new_state && events == count_events(job)) return;
    if (json_) return print_line(to_json(job));
    print_events(job, events);
    if (!new_state) return;
    print_line(concat(TimeUtil::ToString(TimeUtil::GetCurrentTime()), ' ', headline(job),
                      job.has_outcome() ? ": " : "", plain_text(job.outcome().message())));
  }

 private:
  struct Shown {
    v1::JobState state = v1::JOB_STATE_UNSPECIFIED;
    std::uint64_t events = 0;
  };

  bool json_;
  std::map<std::pair<std::string, std::uint64_t>, Shown> shown_;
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
        News news(options.json);
        client.watch("", [&](const v1::Job& job) {
          news.print(job);
          return true;
        });
      });
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
}

/// As `farside run` has it.
int exit_code_of(const v1::Job& job) {
  if (job.has_outcome()) return job.outcome().exit_code();
  return job.state() == v1::JOB_STATE_FINISHED ? 0 : kExitFailed;
}

/// Asks after `job` until it has ended, for a watch that has lost the service or whose service has
/// lost the job's agents. Returns its last state.
v1::Job follow_through_outage(const AdminOptions& options, v1::Job job, News& printer) {
  constexpr std::chrono::minutes kServiceTimeout{1};
  // Agents call a service that is back within half a second.
  constexpr std::chrono::seconds kAgentTimeout{3};
  Clock::time_point service_seen = Clock::now();
  Clock::time_point agents_due = Clock::now() + kAgentTimeout;
  while (true) {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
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

}  // namespace

int list_jobs(const AdminOptions& options, bool include_ended) {
  v1::ListJobsResponse all;
  std::vector<AdminClient> clients = AdminClient::all(options);
  for (AdminClient& client : AdminClient::in_slurm(options)) clients.push_back(std::move(client));
  // On its first node a Slurm step's service is found in both ways.
  std::set<std::pair<std::string, std::string>> listed;
  for (const AdminClient& client : clients) {
    try {
      for (v1::Job& job : client.jobs(include_ended)) {
        if (listed.emplace(job.name(), job.start_time().SerializeAsString()).second) {
          *all.add_jobs() = std::move(job);
        }
      }
    } catch (const Error& error) {
      // An embedded service may have ended with its job just now.
      if (options.control || error.code() != ErrorCode::kUnreachable) throw;
    }
  }
  if (options.json) {
    print_line(to_json(all));
    return 0;
  }
  std::vector<std::vector<std::string>> rows{
      {"NAME", "ATTEMPT", "STATE", "RANKS", "HOSTS", "TIME", "OUTCOME"}};
  for (const v1::Job& job : all.jobs()) {
    rows.push_back(
        {job.name(), concat(job.attempt()), state_name(job),
         job.joined() == job.size() ? concat(job.size()) : concat(job.joined(), '/', job.size()),
         concat(job.hosts()), time_run(job),
         job.has_outcome() || job.losses().lost() == 0
             ? job.outcome().message()
             : concat("hosts lost: ", job.losses().lost(),
                      ", replaced: ", job.losses().rejoined())});
  }
  print_table(rows);
  return 0;
}

int show_status(const AdminOptions& options, bool refresh) {
  const AdminClient client = AdminClient::for_job(options);
  const std::string name = options.job.value_or("");
  std::uint64_t attempt = options.attempt;
  for (bool shown = false;; shown = true) {
    v1::Job job;
    v1::DiagnoseJobResponse summary;
    std::vector<v1::RankState> ranks;
    try {
      job = client.job(name, attempt);
      attempt = job.attempt();
      std::optional<v1::RankRange> page = options.ranks;
      if (!has_ended(job) && !page && !options.json && job.size() > kMaxListedRanks) {
        constexpr int kFirstPage = 32;
        summary = client.diagnose(name, attempt);
        page.emplace().set_last(kFirstPage - 1);
      }
      if (!has_ended(job)) ranks = client.ranks(name, false, page);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kStaleHandle) continue;  // It has ended between the two calls.
      if (!shown || options.control || error.code() != ErrorCode::kUnreachable) throw;
      return 0;  // An embedded service ends with its job.
    }
    if (refresh && !options.json && isatty(STDOUT_FILENO) == 1) std::fputs("\x1b[H\x1b[2J", stdout);
    print_status(job, summary, ranks, options.json);
    if (!refresh || has_ended(job)) return 0;
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

int explain_job(const AdminOptions& options) {
  const v1::DiagnoseJobResponse diagnosis = AdminClient::for_job(options).diagnose(
      options.job.value_or(""), options.attempt, options.ranks);
  if (options.json) {
    print_line(to_json(diagnosis));
    return 0;
  }
  print_line(headline(diagnosis.job()));
  print_events(diagnosis.job());
  print_summary(diagnosis);
  for (const std::string& line : diagnosis.findings()) print_line(plain_text(line));
  return 0;
}

int watch_jobs(const AdminOptions& options) {
  if (!options.control && !options.job) watch_embedded(options);
  std::optional<v1::Job> last;
  News news(options.json);
  try {
    AdminClient::for_job(options).watch(options.job.value_or(""), [&](const v1::Job& job) {
      news.print(job);
      if (options.job) last = job;
      return !options.job || !has_ended(job);
    });
  } catch (const Error& error) {
    if (!last || !options.control || error.code() == ErrorCode::kDenied) throw;
  }
  if (!options.job) return 0;
  if (last && options.control && (!has_ended(*last) || last->state() == v1::JOB_STATE_ABANDONED)) {
    last = follow_through_outage(options, *last, news);
  }
  if (!last || !has_ended(*last)) {
    fail(ErrorCode::kUnreachable, "the control service has stopped before job ",
         quote(*options.job), " ended");
  }
  return exit_code_of(*last);
}

int abort_job(const AdminOptions& options, const std::string& reason) {
  v1::AbortJobRequest request;
  request.set_job(options.job.value_or(""));
  request.set_attempt(options.attempt);
  request.set_reason(plain_text(reason));
  const v1::AbortJobResponse response = AdminClient::for_job(options).abort(request);
  print_line(options.json ? to_json(response) : plain_text(response.job().outcome().message()));
  return 0;
}

}  // namespace farside::services::cli
