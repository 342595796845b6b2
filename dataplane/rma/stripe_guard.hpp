#pragma once

#include <farside/detail/atomic_op.hpp>
#include <optional>
#include <utility>

#include "bootstrap/agent_client.hpp"
#include "memory/stripes.hpp"

namespace farside {

/// Holds a stripe's lock. A lock is held only inside a Farside call and for microseconds, but its
/// holder may be a process that is stopped or dead.
class StripeGuard {
 public:
  /// With a `agent` it waits for a lock until the job ends. A thread that serves other hosts
  /// gives none, and then `lock` gives up after a few microseconds.
  explicit StripeGuard(const AgentClient* agent) noexcept : agent_(agent) {}
  StripeGuard(const StripeGuard&) = delete;
  StripeGuard& operator=(const StripeGuard&) = delete;
  ~StripeGuard() { unlock(); }

  [[nodiscard]] bool holds(const StripeLock& lock) const noexcept { return held_ == &lock; }

  /// Releases the lock that it holds first. False if it has given up.
  [[nodiscard]] bool lock(StripeLock& lock) {
    unlock();
    if (lock.held.exchange(1, std::memory_order_acquire) != 0 && !contend(lock)) [[unlikely]]
      return false;
    held_ = &lock;
    return true;
  }

  void unlock() noexcept {
    // Pairs with the next holder's acquire.
    if (held_ != nullptr) std::exchange(held_, nullptr)->held.store(0, std::memory_order_release);
  }

  [[nodiscard]] const AgentClient* agent() const noexcept { return agent_; }

 private:
  [[nodiscard]] bool contend(StripeLock& lock) const;

  const AgentClient* agent_;
  StripeLock* held_ = nullptr;
};

/// Makes `window.admits_atomic(offset)` true. False if a `StripeGuard` with `agent` gives up.
[[nodiscard]] bool widen_atomic_range(const detail::Window& window, std::uint64_t offset,
                                      const AgentClient* agent);

/// Applies a call whose width is 4 or 8 to an aligned word, and returns the earlier value. Empty,
/// with nothing done, if a `StripeGuard` with `agent` gives up.
[[gnu::always_inline]] inline std::optional<std::uint64_t> apply_atomic_call(
    const detail::AtomicCall& call, const detail::Window& window, std::uint64_t offset,
    const AgentClient* agent) {
  if (call.op != detail::AtomicOp::kLoad && !window.admits_atomic(offset) &&
      !widen_atomic_range(window, offset, agent)) [[unlikely]] {
    return std::nullopt;
  }
  std::byte* word = window.base + offset;
  if (call.width == sizeof(std::uint32_t)) {
    return detail::apply_atomic(call.op, word, static_cast<std::uint32_t>(call.operand),
                                static_cast<std::uint32_t>(call.expected));
  }
  return detail::apply_atomic(call.op, word, call.operand, call.expected);
}

}  // namespace farside
