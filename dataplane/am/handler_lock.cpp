#include <sched.h>

#include <farside/detail/fast_path.hpp>
#include <farside/handler_lock.hpp>

#include "base/failure.hpp"
#include "transport/shm/doorbell.hpp"

namespace farside {
namespace {

/// An address that is this thread's alone.
const void* this_thread() noexcept { return &detail::restrictions; }

}  // namespace

bool HandlerLock::try_lock() {
  const void* holder = nullptr;
  if (holder_.compare_exchange_strong(holder, this_thread(), std::memory_order_acquire,
                                      std::memory_order_relaxed)) {
    ++detail::restrictions;
    return true;
  }
  if (holder == this_thread()) {
    fail(ErrorCode::kMisuse, "this thread locks a HandlerLock that it holds already");
  }
  return false;
}

void HandlerLock::lock() {
  constexpr int kSpins = 64;
  while (!try_lock()) {
    for (int spins = 0; holder_.load(std::memory_order_relaxed) != nullptr;) {
      if (spins < kSpins) {
        ++spins;
        relax_cpu();
      } else {
        sched_yield();
      }
    }
  }
}

void HandlerLock::unlock() {
  if (holder_.load(std::memory_order_relaxed) != this_thread()) {
    fail(ErrorCode::kMisuse, "this thread unlocks a HandlerLock that it does not hold");
  }
  --detail::restrictions;
  holder_.store(nullptr, std::memory_order_release);
}

}  // namespace farside
