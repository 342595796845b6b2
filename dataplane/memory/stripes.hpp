#pragma once

#include <atomic>
#include <cstdint>
#include <farside/detail/fast_path.hpp>

#include "base/mapping.hpp"

// The table that the ranks of a node share for each part of a segment: an `AtomicRange` for each
// stripe, and then a lock for each. It begins at `Window::atomic_ranges`, and is zero at first.
namespace farside {

using detail::kStripeBytes;

struct alignas(kCacheLine) StripeLock {
  std::atomic<std::uint32_t> held;
};

constexpr std::uint64_t stripe_count(std::uint64_t part_bytes) {
  return (part_bytes + kStripeBytes - 1) / kStripeBytes;
}

/// Every atomic reads a range, so the ranges share no cache line with a lock.
constexpr std::uint64_t stripe_locks_offset(std::uint64_t part_bytes) {
  return round_up(stripe_count(part_bytes) * sizeof(detail::AtomicRange), kCacheLine);
}

constexpr std::uint64_t stripe_table_bytes(std::uint64_t part_bytes) {
  return stripe_locks_offset(part_bytes) + stripe_count(part_bytes) * sizeof(StripeLock);
}

inline StripeLock* stripe_locks(const detail::Window& window) noexcept {
  return reinterpret_cast<StripeLock*>(reinterpret_cast<std::byte*>(window.atomic_ranges) +
                                       stripe_locks_offset(window.size));
}

}  // namespace farside
