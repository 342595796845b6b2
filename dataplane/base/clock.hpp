#pragma once

#include <chrono>
#include <cstdint>

namespace farside {

/// Nanoseconds on CLOCK_MONOTONIC, which all processes of a host share.
inline std::uint64_t monotonic_ns() noexcept {
  const std::chrono::nanoseconds time = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(time.count());
}

}  // namespace farside
