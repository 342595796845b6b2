#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "metrics/metrics.hpp"
#include "metrics/totals.hpp"
#include "telemetry/status_page.hpp"

namespace farside::services {

/// The metrics of a host's ranks. In a large job they share one set of series, whose label `rank`
/// has the first and the last of them.
class RankSeries {
 public:
  using WaitTimes = Totals::WaitTimes;

  RankSeries() = default;
  RankSeries(std::span<const int> ranks, std::span<telemetry::StatusPage> pages, bool are_summed);

  /// A present wait counts too, or a long one would come as a spike at its end. They never fall.
  const WaitTimes& waited(std::size_t index);

  void append_to(Metrics& metrics, const std::string& job);

 private:
  class Writer;
  [[nodiscard]] std::string label_of(std::size_t index) const;
  void append_least_wait(Metrics& metrics, const std::string& job);

  std::vector<int> ranks_;
  std::span<telemetry::StatusPage> pages_;
  bool are_summed_ = false;
  std::vector<WaitTimes> shown_waits_;
  /// Each rank's time in waits for other ranks at the last scrape, and the sum over all scrapes of
  /// the least that has been added.
  std::vector<std::uint64_t> scraped_peer_waits_;
  std::uint64_t least_peer_wait_ = 0;
};

}  // namespace farside::services
