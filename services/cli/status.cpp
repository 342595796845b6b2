// farside status and why.
#include <absl/strings/str_join.h>
#include <unistd.h>

#include <thread>

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"
#include "cli/commands.hpp"
#include "cli/job_text.hpp"
#include "cli/printing.hpp"
#include "client/admin_client.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/grouping.hpp"
#include "diagnosis/report.hpp"

namespace farside::services::cli {
namespace {

constexpr int kFirstPage = 32;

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

void print_origin(const v1::JobRecord& record) {
  constexpr int kMostHosts = 8;
  const v1::Job& job = record.job();
  const v1::Origin& origin = job.origin();
  const auto& hosts = record.hosts();
  std::string names =
      absl::StrJoin(hosts.begin(), hosts.begin() + std::min(hosts.size(), kMostHosts), " ");
  if (hosts.size() > kMostHosts) names += concat(" and ", hosts.size() - kMostHosts, " more");
  Table rows{{"owner", job.owner()},
             {"user", origin.user()},
             {"command", concat(origin.program(), record.arguments().empty() ? "" : " ",
                                shell_words(record.arguments()))},
             {"folder", origin.directory()},
             {"hosts", names},
             {"Slurm job", origin.slurm_job()},
             {"Pod", origin.kubernetes_pod()},
             {"started", format_date(from_timestamp(job.start_time()), TimeZone::kLocal)}};
  std::erase_if(rows, [](const auto& row) { return row.back().empty(); });
  for (auto& row : rows) row.front() = "  " + row.front();
  print_table(rows);
}

void print_totals(const std::vector<v1::RankState>& ranks) {
  const std::vector<std::string> lines = describe_totals(ranks);
  if (!lines.empty()) print_line("");
  for (const std::string& line : lines) print_line(line);
}

/// What one look at a job has found. A large live job has a `summary`, and only a page of `ranks`.
struct Status {
  v1::JobRecord record;
  v1::DiagnoseJobResponse summary;
  std::vector<v1::RankState> ranks;
};

Status read_status(const AdminClient& client, const AdminOptions& options, std::uint64_t attempt) {
  const std::string name = options.job.value_or("");
  Status status{client.describe(name, attempt)};
  const v1::Job& job = status.record.job();
  std::optional<v1::RankRange> page = options.ranks;
  if (!page && !options.json && job.size() > kMaxListedRanks && !has_ended(job)) {
    status.summary = client.diagnose(name, job.attempt());
    page.emplace().set_last(kFirstPage - 1);
  }
  if (!has_ended(job)) {
    status.ranks = client.ranks(name, false, page);
    return status;
  }
  for (const v1::RankState& rank : status.record.ranks()) {
    const int last = rank.alike().empty() ? rank.rank() : rank.alike().rbegin()->last();
    if (!page || (last >= page->first() && rank.rank() <= page->last()))
      status.ranks.push_back(rank);
  }
  return status;
}

void print_status_as_json(const Status& status) {
  const auto append = [](std::string* out, const auto& value) { *out += to_json(value); };
  print_line(concat(R"({"job":)", to_json(status.record.job()), R"(,"arguments":[)",
                    absl::StrJoin(status.record.arguments(), ",", append), R"(],"hosts":[)",
                    absl::StrJoin(status.record.hosts(), ",", append), R"(],"ranks":[)",
                    absl::StrJoin(status.ranks, ",", append), "]}"));
}

void print_status(const Status& status) {
  const v1::Job& job = status.record.job();
  const std::vector<v1::RankState>& ranks = status.ranks;
  print_line(headline(job));
  if (job.has_outcome()) print_line(plain_text(job.outcome().message()));
  print_events(job);
  print_origin(status.record);
  if (has_ended(job)) return print_totals(ranks);
  print_line("");
  print_summary(status.summary);
  Table rows{
      {"RANK", "HOST", "PID", "MEMORY", "TRANSPORTS", "DEVICES", "OPERATIONS", "TRAFFIC", "DOING"}};
  for (const v1::RankState& rank : ranks) rows.push_back(rank_row(rank));
  print_table(rows);
  print_connections(ranks);
  print_totals(ranks);
  if (status.summary.summary().empty()) return;
  print_line(concat("\nthese are the first ", ranks.size(), " of ", job.size(), " ranks; --ranks ",
                    ranks.size(), '-', 2 * ranks.size() - 1, " shows the next"));
}

}  // namespace

int show_status(const AdminOptions& options, bool refresh) {
  const AdminClient client = AdminClient::for_job(options);
  std::uint64_t attempt = options.attempt;
  for (bool shown = false;; shown = true) {
    Status status;
    try {
      status = read_status(client, options, attempt);
      attempt = status.record.job().attempt();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kStaleHandle) continue;  // It has ended between two calls.
      if (!shown || options.control || error.code() != ErrorCode::kUnreachable) throw;
      return 0;  // An embedded service ends with its job.
    }
    if (refresh && !options.json && isatty(STDOUT_FILENO) == 1) std::fputs("\x1b[H\x1b[2J", stdout);
    options.json ? print_status_as_json(status) : print_status(status);
    if (!refresh || has_ended(status.record.job())) return 0;
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

int explain_job(const AdminOptions& options, bool with_stacks) {
  const v1::DiagnoseJobResponse diagnosis = AdminClient::for_job(options).diagnose(
      options.job.value_or(""), options.attempt, options.ranks, with_stacks);
  if (options.json) {
    print_line(to_json(diagnosis));
  } else {
    print_line(headline(diagnosis.job()));
    print_events(diagnosis.job());
    print_summary(diagnosis);
    for (const std::string& line : diagnosis.findings()) print_line(plain_text(line));
    for (const v1::StackGroup& group : diagnosis.stacks()) {
      print_line(concat('\n', plain_text(group.ranks()), ':'));
      for (const std::string& frame : group.stack().frames()) print_line("  " + plain_text(frame));
    }
  }
  if (!with_stacks || !diagnosis.stacks().empty()) return 0;
  fail(ErrorCode::kSystem, has_ended(diagnosis.job())
                               ? "a job that has ended has no stacks"
                               : "the control service is too old for --stacks; upgrade it");
}

}  // namespace farside::services::cli
