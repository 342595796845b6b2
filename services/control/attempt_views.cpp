// An attempt as the admin API, the history and the metrics see it.

#include "base/text.hpp"
#include "control/attempt.hpp"

namespace farside::services {

v1::JobState Attempt::state() const {
  if (outcome_) {
    return outcome_->cause() == v1::CAUSE_EXIT ? v1::JOB_STATE_EXITED : v1::JOB_STATE_FAILED;
  }
  if (retired_) return finishing_ ? v1::JOB_STATE_FINISHED : v1::JOB_STATE_ABANDONED;
  return running_ ? v1::JOB_STATE_RUNNING : v1::JOB_STATE_JOINING;
}

v1::Job Attempt::job() const {
  const JobSummary brief = summary();
  v1::Job job;
  job.set_name(name_);
  job.set_attempt(number_);
  job.set_state(state());
  job.set_size(brief.size);
  job.set_joined(brief.joined);
  job.set_hosts(membership_ ? membership_->members_size() : static_cast<int>(hosts_.size()));
  if (membership_) *job.mutable_losses() = membership_->losses();
  *job.mutable_start_time() = start_time_;
  if (end_time_) *job.mutable_end_time() = *end_time_;
  if (outcome_) *job.mutable_outcome() = *outcome_;
  *job.mutable_usage() = brief.totals.to_usage();
  return job;
}

std::uint64_t Attempt::host_events() const {
  if (!membership_) return 0;
  const v1::Losses& losses = membership_->losses();
  return losses.lost() + losses.recovered() + losses.rejoined();
}

Record Attempt::record() const {
  Record record;
  *record.mutable_job() = job();
  if (outcome_) {
    record.add_findings(outcome_->message());
  } else if (retired_) {
    record.add_findings(
        finishing_ ? (host_events() == 0 ? "all ranks finished" : "all living ranks finished")
                   : "all its agents went without a word: they were killed, or "
                     "lost the control service");
  } else if (slots_.has_unplaced()) {
    record.add_findings("no rank starts before the job has " + slots_.describe_missing());
  }
  for (const auto& [stream, replacement] : replacements_) {
    record.add_findings(concat("a replacement for host ", replacement.member.host(), ", on ",
                               replacement.member.name(), ", waits for the job to call regrow()"));
  }
  for (const std::string& line : last_findings_) record.add_findings("at that moment: " + line);
  return record;
}

JobSummary Attempt::summary() const {
  JobSummary job{.name = name_,
                 .attempt = number_,
                 .running = running_,
                 .size = roster_.size(),
                 .joined = roster_.joined().count(),
                 .hosts = attached_.size(),
                 .barriers = barriers_.passed(),
                 .startup = startup_};
  if (membership_) {
    const v1::Losses& losses = membership_->losses();
    job.missing_hosts = losses.lost() - losses.rejoined();
    job.new_events = {
        {v1::HOST_EVENT_KIND_LOST, losses.lost() - earlier_losses_.lost()},
        {v1::HOST_EVENT_KIND_RECOVERED, losses.recovered() - earlier_losses_.recovered()},
        {v1::HOST_EVENT_KIND_REJOINED, losses.rejoined() - earlier_losses_.rejoined()}};
  }
  for (const auto& [id, host] : hosts_) {
    job.totals += host.totals;
    if (host.earlier_totals) job.new_totals += host.totals.beyond(*host.earlier_totals);
  }
  return job;
}

void Attempt::add_targets(std::vector<ScrapeTarget>& targets) const {
  for (const auto& [stream, host] : attached_) {
    if (!host->metrics_address.empty())
      targets.push_back({host->metrics_address, name_, host->name});
  }
}

}  // namespace farside::services
