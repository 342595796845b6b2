#pragma once

#include <atomic>

namespace farside::core {

/// For an interface with writes that are complete on return, which must then come before the
/// thread's later gets. In shared memory that takes a fence, which costs several times what a small
/// put does. So the first get after such a write pays for it, and a run of writes has none.
class LateFence {
 public:
  static void after_complete_write() noexcept { owed_ = true; }

  static void before_get() noexcept {
    if (!owed_) return;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    owed_ = false;
  }

 private:
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local bool owed_ = false;
};

}  // namespace farside::core
