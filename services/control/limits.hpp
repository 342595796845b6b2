#pragma once

#include <algorithm>
#include <optional>

#include "bootstrap/messages.hpp"
#include "common/time.hpp"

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
  /// For how long after their end.
  std::optional<Duration> kept_for;

  /// For the addresses and exposures of all live jobs together.
  [[nodiscard]] std::size_t stored_bytes() const {
    return std::max<std::size_t>(256 << 20, std::size_t{512} * ranks);
  }
};

}  // namespace farside::services
