#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>

#include "common/metrics.hpp"

namespace farside::services {

/// What a gateway counts. Thread-safe.
class Tally {
 public:
  /// `method` must be a literal.
  void count_call(std::string_view method, absl::StatusCode code);
  [[nodiscard]] Metrics metrics() const;

  std::atomic<int> calls_in_progress = 0;
  std::atomic<std::uint64_t> bytes_read = 0;
  std::atomic<std::uint64_t> bytes_written = 0;
  std::atomic<std::uint64_t> dropped_frames = 0;

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<std::string_view, absl::StatusCode>, std::uint64_t> calls_;
};

}  // namespace farside::services
