#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "agent/rank_series.hpp"
#include "agent/trace_reader.hpp"
#include "common/time.hpp"
#include "farside/v1/rank.pb.h"
#include "metrics/metrics.hpp"
#include "metrics/totals.hpp"
#include "telemetry/host_shared_state.hpp"

namespace farside::services {

/// Reads the status pages of this host's ranks, without their help. Thread-safe.
class StatusView {
 public:
  explicit StatusView(std::string job) : job_(std::move(job)) {}

  /// For a job to which the control service has given another name.
  void rename(std::string job);

  /// Once the job has started. `ranks` are this host's, ascending.
  void attach(const Fd& host_state, std::vector<int> ranks);

  /// For the metrics of a job that survives the loss of hosts.
  void note_losses(const v1::Losses& losses);

  /// Adds to `state` what the page of `rank` says.
  void read(int rank, bool include_events, v1::RankState& state) const;

  /// One for each rank, or none if the job is not traced.
  [[nodiscard]] std::vector<TraceReader> trace_readers() const;

  /// The wait status with which `rank` has ended, if it could record that.
  [[nodiscard]] std::optional<int> recorded_exit(int rank) const;

  /// As `describe_circumstances` words them.
  [[nodiscard]] std::string circumstances(int rank) const;

  [[nodiscard]] bool all_have_waited(Duration time) const;
  [[nodiscard]] Totals totals() const;
  [[nodiscard]] Metrics metrics() const;

 private:
  [[nodiscard]] std::span<telemetry::StatusPage> pages() const;
  [[nodiscard]] std::size_t index_of(int rank) const;

  std::string job_;
  mutable std::mutex mutex_;
  std::optional<telemetry::HostSharedState> host_state_;
  std::vector<int> ranks_;
  TimePoint started_;
  std::uint64_t missing_hosts_ = 0;
  mutable RankSeries series_;
};

}  // namespace farside::services
