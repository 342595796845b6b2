#pragma once

#include "bootstrap/messages.hpp"

namespace farside::services {

/// Of one control service, and set by its operator.
struct ControlLimits {
  int jobs = 4096;
  int job_size = bootstrap::kMaxJobSize;
  /// Of all live jobs together.
  int hosts = 16'384;
  int ranks = 2 * bootstrap::kMaxJobSize;
  int watches = 256;
  /// How many ended attempts keep their number, outcome and diagnosis.
  int kept_jobs = 10'000;
};

}  // namespace farside::services
