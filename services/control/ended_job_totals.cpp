#include "control/ended_job_totals.hpp"

#include "common/jobs.hpp"

#include <absl/strings/ascii.h>

#include <set>

namespace farside::services {
namespace {}  // namespace

std::string how_it_ended(const v1::Job& job) {
  if (job.state() == v1::JOB_STATE_EXITED && job.outcome().exit_code() != 0) return "exit_nonzero";
  if (job.has_outcome()) return cause_name(job.outcome().cause());
  return job.state() == v1::JOB_STATE_FINISHED ? "finished" : "abandoned";
}

EndedJobTotals::EndedJobTotals() {
  // Prometheus sees no increase in a series that begins at 1.
  for (int cause = v1::CAUSE_EXIT; cause <= v1::Cause_MAX; ++cause) {
    ended_[cause_name(static_cast<v1::Cause>(cause))] = 0;
  }
}

void EndedJobTotals::note_start(Duration startup) {
  startups_.Observe(std::chrono::duration<double>(startup).count());
}

void EndedJobTotals::close(JobSummary summary, const v1::Job& job, TimePoint now) {
  ++ended_[how_it_ended(job)];
  closed_ += summary.new_totals;
  for (const auto& [kind, count] : summary.new_events) closed_events_[kind] += count;
  std::erase_if(recent_, [&](const auto& entry) { return entry.second.name == summary.name; });
  recent_.emplace_front(now, std::move(summary));
  if (recent_.size() > kKeptJobs) recent_.pop_back();
}

Totals EndedJobTotals::totals(std::span<const JobSummary> live) const {
  Totals all = closed_;
  for (const JobSummary& job : live) all += job.new_totals;
  return all;
}

std::map<int, std::uint64_t> EndedJobTotals::host_events(std::span<const JobSummary> live) const {
  std::map<int, std::uint64_t> all = closed_events_;
  for (const JobSummary& job : live) {
    for (const auto& [kind, count] : job.new_events) all[kind] += count;
  }
  return all;
}

std::vector<JobSummary> EndedJobTotals::recent(std::span<const JobSummary> live,
                                               TimePoint now) const {
  std::set<std::string_view> taken;
  for (const JobSummary& job : live) taken.insert(job.name);
  std::vector<JobSummary> jobs;
  for (const auto& [end, job] : recent_) {
    if (now - end < kKeptFor && !taken.contains(job.name)) jobs.push_back(job);
  }
  return jobs;
}

}  // namespace farside::services
