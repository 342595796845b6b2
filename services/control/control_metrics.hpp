#pragma once

#include "common/metrics.hpp"
#include "control/coordinator.hpp"

namespace farside::services {

Metrics control_metrics(const ControlSummary& summary, std::uint64_t denied_calls);

}  // namespace farside::services
