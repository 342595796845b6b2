// An attempt as the admin API, the history and the metrics see it.

#include "base/text.hpp"
#include "common/names.hpp"
#include "control/attempt.hpp"
#include "diagnosis/grouping.hpp"

namespace farside::services {

void Attempt::note_origin(const v1::Registration& registration) {
  const bool is_first = registration.has_slot()
                            ? registration.slot().index() == 0
                            : !registration.ranks().empty() && registration.ranks(0).first() == 0;
  if (!registration.has_origin() || (known_.job().has_origin() && !is_first)) return;
  const v1::Origin& given = registration.origin();
  v1::Origin& origin = *known_.mutable_job()->mutable_origin();
  const auto cut = [](const std::string& text) { return plain_text(text.substr(0, 1024)); };
  origin.set_user(cut(given.user()));
  origin.set_program(cut(given.program()));
  origin.set_directory(cut(given.directory()));
  origin.set_slurm_job(cut(given.slurm_job()));
  origin.set_kubernetes_pod(cut(given.kubernetes_pod()));
  known_.clear_arguments();
  for (std::string& word :
       cut_arguments({registration.arguments().begin(), registration.arguments().end()})) {
    known_.add_arguments(std::move(word));
  }
}

void Attempt::note_totals(Host& host, const v1::Report& totals) const {
  constexpr std::size_t kMostBytes = 2048;
  const std::size_t most = size() > kMaxListedRanks ? 1 : host.ranks.size();
  host.rank_totals.Clear();
  for (const v1::RankState& rank : totals.ranks()) {
    if (std::cmp_less(host.rank_totals.size(), most) && roster_.owns(host, rank.rank()) &&
        rank.ByteSizeLong() <= kMostBytes + 16 * host.ranks.size() / most) {
      *host.rank_totals.Add() = rank;
    }
  }
}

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
  job.set_owner(owner());
  if (known_.job().has_origin()) *job.mutable_origin() = known_.job().origin();
  if (known_.job().has_run_time()) *job.mutable_run_time() = known_.job().run_time();
  if (outcome_ || job.state() == v1::JOB_STATE_FINISHED)
    job.set_exit_code(job.outcome().exit_code());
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
  *record.mutable_arguments() = known_.arguments();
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

Record Attempt::full_record() const {
  Record full = record();
  std::multimap<int, const Host*> by_rank;
  for (const auto& [id, host] : hosts_) {
    by_rank.emplace(host.ranks.empty() ? size() : std::ranges::min(host.ranks), &host);
  }
  for (const auto& [rank, host] : by_rank) {
    full.add_hosts(host->name);
    full.mutable_ranks()->MergeFrom(host->rank_totals);
  }
  std::ranges::sort(*full.mutable_ranks(), {}, &v1::RankState::rank);
  return full;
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
