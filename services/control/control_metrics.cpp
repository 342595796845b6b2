#include "control/control_metrics.hpp"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <farside/error.hpp>

namespace farside::services {
namespace {

void add_fleet_series(std::span<const JobSummary> live, const EndedJobTotals& ended_totals,
                      Metrics& metrics) {
  double running = 0;
  std::map<std::string, double> ranks{{"awaited", 0}, {"joined", 0}, {"running", 0}};
  for (const JobSummary& job : live) {
    running += job.running ? 1 : 0;
    ranks[job.running ? "running" : "joined"] += job.running ? job.size : job.joined;
    ranks["awaited"] += job.running ? 0 : job.size - job.joined;
  }
  Family("farside_control_jobs", "Jobs that have an agent attached.")
      .add({{"state", "joining"}}, static_cast<double>(live.size()) - running)
      .add({{"state", "running"}}, running)
      .append_to(metrics);
  Family by_state("farside_control_ranks", "The ranks of those jobs.");
  for (const auto& [state, count] : ranks) by_state.add({{"state", state}}, count);
  by_state.append_to(metrics);

  Family ended("farside_control_jobs_ended_total", "Jobs that have ended.");
  for (const auto& [how, count] : ended_totals.ended()) {
    ended.add({{"outcome", how}}, static_cast<double>(count));
  }
  ended.append_to(metrics);

  Family events("farside_control_host_events_total",
                "Hosts that surviving jobs have lost and replaced, and their recoveries.");
  for (const auto& [kind, count] : ended_totals.host_events(live)) {
    constexpr std::array kNames{"", "lost", "recovered", "rejoined"};
    events.add({{"event", kNames.at(kind)}}, static_cast<double>(count));
  }
  events.append_to(metrics);

  metrics.push_back({"farside_control_startup_seconds",
                     "From a job's first agent's call until all its ranks had joined.",
                     prometheus::MetricType::Histogram,
                     {ended_totals.startups()}});
  Totals::Families totals("farside_control_");
  totals.add({}, ended_totals.totals(live), true);
  totals.append_to(metrics);
}

void add_live_series(std::span<const JobSummary> live, Metrics& metrics) {
  const auto for_each_job = [&](const char* name, const char* help, auto read) {
    Family family(name, help);
    for (const JobSummary& job : live) {
      family.add({{"farside_job", job.name}}, static_cast<double>(std::invoke(read, job)));
    }
    family.append_to(metrics);
  };
  for_each_job("farside_control_job_attempt", "The attempt's number.", &JobSummary::attempt);
  for_each_job("farside_control_job_ranks", "The job's size.", &JobSummary::size);
  for_each_job("farside_control_job_joined_ranks", "Ranks that have joined.", &JobSummary::joined);
  for_each_job("farside_control_job_hosts", "Agents that are attached.", &JobSummary::hosts);
  for_each_job("farside_control_job_missing_hosts", "Hosts that the job has lost and not replaced.",
               &JobSummary::missing_hosts);
  for_each_job("farside_control_job_barriers_total", "Control barriers passed.",
               &JobSummary::barriers);
  for_each_job("farside_control_job_segments", "Live segments, summed over the ranks.",
               [](const JobSummary& job) { return job.totals.segments(); });
  for_each_job("farside_control_job_segment_bytes", "Memory in live segments.",
               [](const JobSummary& job) { return job.totals.segment_bytes(); });
}

}  // namespace

Metrics control_metrics(std::span<const JobSummary> live, const EndedJobTotals& ended_totals,
                        std::size_t barrier_waiters, TimePoint now) {
  Metrics metrics;
  add_fleet_series(live, ended_totals, metrics);
  Family("farside_control_barrier_waiters", "gRPC clients that wait at a barrier.")
      .add({}, static_cast<double>(barrier_waiters))
      .append_to(metrics);
  add_live_series(live, metrics);

  std::vector<JobSummary> lasting = ended_totals.recent(live, now);
  lasting.insert(lasting.end(), live.begin(), live.end());
  Totals::Families totals("farside_control_job_");
  Family startup("farside_control_job_startup_seconds", "How long the job's ranks took to join.");
  for (const JobSummary& job : lasting) {
    totals.add({{"farside_job", job.name}}, job.totals, false);
    if (!job.startup) continue;
    startup.add({{"farside_job", job.name}}, std::chrono::duration<double>(*job.startup).count());
  }
  totals.append_to(metrics);
  startup.append_to(metrics);
  return metrics;
}

std::optional<Address> address_to_scrape(std::string_view offered, const std::string& peer) {
  Address address;
  try {
    address = Address::parse(offered);
  } catch (const Error&) {
    return std::nullopt;
  }
  const bool same_machine = Address{peer}.is_loopback();
  if (address.is_wildcard()) return same_machine ? address : Address{peer, address.port};
  // An agent that is given `localhost` twice may listen in one family and call in the other.
  if (address.host == peer || (peer == "::1" && address.host == "127.0.0.1")) return address;
  return std::nullopt;
}

void check_metrics_address(v1::AttachRequest& request, const std::string& peer) {
  const auto address = address_to_scrape(request.metrics_address(), peer);
  address ? request.set_metrics_address(address->text()) : request.clear_body();
}

std::string describe_targets(std::span<const ScrapeTarget> targets, const std::string& caller,
                             const std::function<bool(const std::string&)>& shown) {
  const std::string own_host = route_to({caller, 1}).local;
  google::protobuf::ListValue groups;
  for (const ScrapeTarget& target : targets) {
    Address address = Address::parse(target.address);
    if (address.is_wildcard()) address.host = own_host;
    if (address.host.empty()) continue;
    auto& group = *groups.add_values()->mutable_struct_value()->mutable_fields();
    group["targets"].mutable_list_value()->add_values()->set_string_value(address.text());
    if (!shown(target.job)) continue;
    auto& labels = *group["labels"].mutable_struct_value()->mutable_fields();
    labels["__meta_farside_job"].set_string_value(target.job);
    labels["__meta_farside_host"].set_string_value(target.host);
  }
  std::string json;
  std::ignore = google::protobuf::util::MessageToJsonString(groups, &json);
  return json;
}

}  // namespace farside::services
