#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "common/address.hpp"
#include "control/ended_job_totals.hpp"
#include "farside/v1/bootstrap.pb.h"
#include "metrics/metrics.hpp"

// What a control service shows Prometheus.
namespace farside::services {

Metrics control_metrics(std::span<const JobSummary> live, const EndedJobTotals& ended_totals,
                        std::size_t barrier_waiters, TimePoint now);

/// What to list for an agent that calls from the IP address `peer`, and says that it serves metrics
/// at `offered`. Nothing if that is another address: Prometheus must not be sent to third parties.
/// A wildcard stands for all the addresses of the service's own machine.
std::optional<Address> address_to_scrape(std::string_view offered, const std::string& peer);
/// Puts that in place of the request's `metrics_address`.
void check_metrics_address(v1::AttachRequest& request, const std::string& peer);

/// The JSON of Prometheus's HTTP service discovery, for a caller at the IP address `caller`. Only
/// the targets of jobs that are `shown` have labels; a host's name often has its job's in it.
std::string describe_targets(std::span<const ScrapeTarget> targets, const std::string& caller,
                             const std::function<bool(const std::string&)>& shown);

}  // namespace farside::services
