#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <farside/detail/fast_path.hpp>

#include "base/futex.hpp"

namespace farside {

inline void relax_cpu() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// The word in shared memory on which a rank's threads sleep.
///
/// A sleeper calls `announce`, looks for work once more, then calls `sleep`. Whoever makes work
/// calls `ring`, which is a plain load while nobody sleeps. No fence separates that load from the
/// store of the work, so the two sides can miss each other for as long as a store takes to become
/// visible. The sleeper pays for that: its first sleep after `announce` must be short.
class alignas(128) Doorbell {
 public:
  void ring() noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if ((word_.load(std::memory_order_relaxed) & detail::kAsleep) != 0) [[unlikely]]
      wake(word_);
  }

  /// Returns the value to sleep on. With `watches_memory`, atomics on this rank's segments ring
  /// too.
  std::uint32_t announce(bool watches_memory) noexcept {
    const std::uint32_t flags = detail::kAsleep | (watches_memory ? detail::kWatchesMemory : 0);
    return word_.fetch_or(flags) | flags;
  }

  /// False if nothing has rung it since `announce`.
  bool sleep(std::uint32_t announced, std::chrono::nanoseconds limit) noexcept {
    futex_wait(word_, announced, limit);
    return word_.load(std::memory_order_acquire) != announced;
  }

  /// Spares others a needless wake-up. Only for a rank's one thread.
  void withdraw() noexcept { word_.fetch_and(~kFlags, std::memory_order_relaxed); }

  std::atomic<std::uint32_t>& word() noexcept { return word_; }

  static void wake(std::atomic<std::uint32_t>& word) noexcept {
    // The bits above the flags count rings, so that a thread on its way to sleep notices a ring
    // even if another thread has announced itself since.
    std::uint32_t seen = word.load(std::memory_order_relaxed);
    while ((seen & kFlags) != 0) {
      if (word.compare_exchange_weak(seen, (seen | kFlags) + 1)) return futex_wake_all(word);
    }
  }

 private:
  static constexpr std::uint32_t kFlags = detail::kAsleep | detail::kWatchesMemory;

  std::atomic<std::uint32_t> word_{0};
};

}  // namespace farside
