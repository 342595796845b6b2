#pragma once

#include <array>
#include <cstdint>

#include "farside/v1/job.pb.h"
#include "metrics/metrics.hpp"
#include "telemetry/status_page.hpp"

namespace farside::services {

/// What some ranks hold and have done. Unlike `v1::Usage` it has room only for the labels that
/// this release knows, so no agent can add to a control service's series.
class Totals {
 public:
  /// Nanoseconds, by cause.
  using WaitTimes = std::array<std::uint64_t, telemetry::kWaitCauseNames.size()>;

  static Totals of(const telemetry::StatusPage& page, const WaitTimes& waited);
  static Totals of(const v1::Usage& usage);
  [[nodiscard]] v1::Usage to_usage() const;

  Totals& operator+=(const Totals& other);
  /// What these have on top of `earlier`.
  [[nodiscard]] Totals beyond(const Totals& earlier) const;
  /// For ranks that are gone.
  [[nodiscard]] Totals without_segments() const {
    Totals rest = *this;
    rest.counts_[kSegments] = rest.counts_[kSegmentBytes] = 0;
    return rest;
  }
  bool operator==(const Totals&) const = default;

  [[nodiscard]] std::uint64_t segments() const { return counts_[kSegments]; }
  [[nodiscard]] std::uint64_t segment_bytes() const { return counts_[kSegmentBytes]; }

  /// The families `PREFIXoperations_total`, `PREFIXoperation_bytes_total` and
  /// `PREFIXwait_seconds_total`.
  class Families {
   public:
    explicit Families(const std::string& prefix);
    /// With `all`, the series that are 0 too.
    void add(const Labels& labels, const Totals& totals, bool all);
    void append_to(Metrics& metrics);

   private:
    Family operations_;
    Family bytes_;
    Family waits_;
  };

 private:
  static constexpr std::size_t kKinds =
      telemetry::kRouteNames.size() * telemetry::kOperationNames.size();
  /// Where each number or run of numbers begins.
  static constexpr std::size_t kSegments = 0;
  static constexpr std::size_t kSegmentBytes = 1;
  static constexpr std::size_t kOperations = 2;
  static constexpr std::size_t kBytes = kOperations + kKinds;
  /// In microseconds: nanoseconds would overflow after two days of a large job.
  static constexpr std::size_t kWaited = kBytes + kKinds;

  std::array<std::uint64_t, kWaited + telemetry::kWaitCauseNames.size()> counts_{};
};

}  // namespace farside::services
