#include "rma/stripe_guard.hpp"

#include <sched.h>

#include <algorithm>

#include "transport/shm/doorbell.hpp"

namespace farside {

bool StripeGuard::contend(StripeLock& lock) const {
  constexpr int kSpins = 100;
  const int rounds = kSpins + (agent_ == nullptr ? 4 : 1000);
  for (int round = 0;; round += round < rounds ? 1 : 0) {
    if (lock.held.load(std::memory_order_relaxed) == 0 &&
        lock.held.exchange(1, std::memory_order_acquire) == 0) {
      return true;
    }
    if (round < kSpins) {
      relax_cpu();
    } else if (round < rounds) {
      sched_yield();
    } else if (agent_ != nullptr) {
      agent_->nap_unless_ended();
    } else {
      return false;
    }
  }
}

bool widen_atomic_range(const detail::Window& window, std::uint64_t offset,
                        const AgentClient* agent) {
  StripeGuard guard(agent);
  if (!guard.lock(stripe_locks(window)[offset / kStripeBytes])) return false;
  std::atomic<detail::AtomicRange>& shared = window.atomic_ranges[offset / kStripeBytes];
  const detail::AtomicRange range = shared.load(std::memory_order_relaxed);

  const std::uint64_t line = offset % kStripeBytes / kCacheLine * kCacheLine;
  const std::uint64_t bytes = round_up(range.bytes, kCacheLine);
  std::uint64_t first = bytes == 0 ? line : range.first;
  std::uint64_t end = first + bytes;
  // The range at least doubles, so that a sweep over an array takes the lock only ten times.
  if (line < first) first = std::min(line, first - std::min(first, bytes));
  if (line >= end) end = std::min(kStripeBytes, std::max(line + kCacheLine, end + bytes));
  // Pairs with the acquire in `Window::admits_atomic`.
  shared.store({static_cast<std::uint16_t>(first),
                static_cast<std::uint16_t>(std::min(end - first, kStripeBytes - 1))},
               std::memory_order_release);
  return true;
}

}  // namespace farside
