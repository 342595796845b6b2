#pragma once

#include <span>
#include <string>

#include "common/metrics.hpp"
#include "control/ledger.hpp"

// What a control service shows Prometheus.
namespace farside::services {

Metrics control_metrics(std::span<const JobSummary> live, const Ledger& ledger,
                        std::size_t barrier_waiters, TimePoint now);

/// The JSON of Prometheus's HTTP service discovery.
std::string describe_targets(std::span<const ScrapeTarget> targets);

}  // namespace farside::services
