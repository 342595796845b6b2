#pragma once

#include <atomic>
#include <cstdint>

#include "metrics/metrics.hpp"

namespace farside::services {

/// What a gateway counts. Thread-safe.
struct GatewayCounters {
  [[nodiscard]] Metrics metrics() const;

  std::atomic<int> calls_in_progress = 0;
  std::atomic<std::uint64_t> bytes_read = 0;
  std::atomic<std::uint64_t> bytes_written = 0;
  std::atomic<std::uint64_t> dropped_frames = 0;
};

}  // namespace farside::services
