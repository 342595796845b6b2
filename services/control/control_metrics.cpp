#include "control/control_metrics.hpp"

#include <algorithm>

namespace farside::services {

Metrics control_metrics(const ControlSummary& summary, std::uint64_t denied_calls) {
  Metrics metrics;
  const auto running = std::count_if(summary.jobs.begin(), summary.jobs.end(),
                                     [](const JobSummary& job) { return job.running; });
  Family("farside_control_jobs", "Jobs that have an agent attached.")
      .add({{"state", "joining"}}, static_cast<double>(std::ssize(summary.jobs) - running))
      .add({{"state", "running"}}, static_cast<double>(running))
      .append_to(metrics);

  Family ended("farside_control_jobs_ended_total", "Jobs that have ended.");
  for (const auto& [how, count] : summary.ended) {
    ended.add({{"outcome", how}}, static_cast<double>(count));
  }
  ended.append_to(metrics);

  Family("farside_control_denied_calls_total", "Calls refused for a missing or wrong token.")
      .add({}, static_cast<double>(denied_calls))
      .append_to(metrics);
  Family("farside_control_barrier_waiters", "gRPC clients that wait at a barrier.")
      .add({}, static_cast<double>(summary.barrier_waiters))
      .append_to(metrics);

  const auto for_each_job = [&](const char* name, const char* help, auto member) {
    Family family(name, help);
    for (const JobSummary& job : summary.jobs) {
      family.add({{"farside_job", job.name}}, static_cast<double>(job.*member));
    }
    family.append_to(metrics);
  };
  for_each_job("farside_control_job_attempt", "The attempt's number.", &JobSummary::attempt);
  for_each_job("farside_control_job_ranks", "The job's size.", &JobSummary::size);
  for_each_job("farside_control_job_joined_ranks", "Ranks that have joined.", &JobSummary::joined);
  for_each_job("farside_control_job_hosts", "Agents that are attached.", &JobSummary::hosts);
  for_each_job("farside_control_job_barriers_total", "Control barriers passed.",
               &JobSummary::barriers);
  for_each_job("farside_control_job_segments", "Live segments, summed over the ranks.",
               &JobSummary::segments);
  for_each_job("farside_control_job_segment_bytes", "Memory in live segments.",
               &JobSummary::segment_bytes);
  return metrics;
}

}  // namespace farside::services
