#pragma once

#include <prometheus/histogram.h>

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "control/attempt.hpp"

namespace farside::services {

/// `finished`, `abandoned`, `exit_nonzero`, or the outcome's cause in lower case.
std::string how_it_ended(const v1::Job& job);

/// What the metrics keep of jobs that have gone, many of them before any scrape has seen them.
class EndedJobTotals {
 public:
  /// An ended job's own series stay this long, and those of this many jobs.
  static constexpr Duration kKeptFor = std::chrono::minutes(5);
  static constexpr std::size_t kKeptJobs = 256;

  EndedJobTotals();

  void note_start(Duration startup);
  void close(JobSummary summary, const v1::Job& job, TimePoint now);
  /// For a job that has been closed as finished, and has failed since.
  void amend(const v1::Job& job) { ++ended_[how_it_ended(job)]; }

  /// Of all jobs since the service began.
  [[nodiscard]] Totals totals(std::span<const JobSummary> live) const;
  /// The same for `JobSummary::new_events`.
  [[nodiscard]] std::map<int, std::uint64_t> host_events(std::span<const JobSummary> live) const;
  /// The last attempt of each name that has lately ended and is not among `live`.
  [[nodiscard]] std::vector<JobSummary> recent(std::span<const JobSummary> live,
                                               TimePoint now) const;
  [[nodiscard]] const std::map<std::string, std::uint64_t>& ended() const { return ended_; }
  [[nodiscard]] prometheus::ClientMetric startups() const { return startups_.Collect(); }

 private:
  Totals closed_;
  std::map<int, std::uint64_t> closed_events_{{v1::HOST_EVENT_KIND_LOST, 0},
                                              {v1::HOST_EVENT_KIND_RECOVERED, 0},
                                              {v1::HOST_EVENT_KIND_REJOINED, 0}};
  /// Newest first.
  std::deque<std::pair<TimePoint, JobSummary>> recent_;
  std::map<std::string, std::uint64_t> ended_{
      {"finished", 0}, {"abandoned", 0}, {"exit_nonzero", 0}};
  prometheus::Histogram startups_{
      prometheus::Histogram::BucketBoundaries{0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100}};
};

}  // namespace farside::services
