#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <farside/detail/transfer.hpp>

#include "base/mapping.hpp"
#include "messaging/session.hpp"
#include "rma/cursor.hpp"
#include "rma/kernels.hpp"

namespace farside {

/// The locks under which one rank's memory is accumulated into, in memory that its node shares.
/// Each guards a stripe of every segment. One is held only inside a Farside call, for a few
/// microseconds, and never together with another.
struct StripeLocks {
  static constexpr std::uint64_t kStripeBytes = 64 * 1024;

  struct alignas(kCacheLine) Lock {
    std::atomic<std::uint32_t> held;
  };
  std::array<Lock, 128> locks;
};

constexpr bool reads_source(detail::Verb verb) { return verb != detail::Verb::kGet; }
constexpr bool has_result(detail::Verb verb) {
  return verb == detail::Verb::kGet || verb == detail::Verb::kGetAccumulate;
}
constexpr bool accumulates(detail::Verb verb) {
  return verb == detail::Verb::kAccumulate || verb == detail::Verb::kGetAccumulate;
}

/// Copies rows that do not overlap.
void copy_rows(const Rows& rows) noexcept;

/// The kernel for an action's accumulate. Throws where it has none.
Kernel kernel_of(const detail::Action& action);

/// Does an action to blocks of a segment's part that this process has mapped. Callers on the part's
/// host and the server of callers on other hosts both use it, so they are atomic against each
/// other.
class Applier {
 public:
  struct Target {
    std::byte* base;
    std::uint64_t segment;
    StripeLocks& locks;
    /// Says when a lock's holder may have died.
    const Session& session;
  };

  Applier(const detail::Action& action, const Target& target)
      : action_(action),
        target_(target),
        kernel_(accumulates(action.verb) ? kernel_of(action) : nullptr) {}
  Applier(const Applier&) = delete;
  Applier& operator=(const Applier&) = delete;
  ~Applier() { unlock(); }

  /// The block must be inside the part. Its rows are `local_stride` apart in `source` and `result`.
  void apply(const Block& block, const std::byte* source, std::byte* result,
             std::uint64_t local_stride) {
    std::byte* remote = target_.base + block.offset;
    if (kernel_ != nullptr) return accumulate(block, source, result, local_stride);
    copy_rows(action_.verb == detail::Verb::kPut
                  ? Rows{remote, block.stride, source, local_stride, block.row_bytes, block.rows}
                  : Rows{result, local_stride, remote, block.stride, block.row_bytes, block.rows});
  }

  /// Lets go of the last stripe, which is kept in case the next block is in it too.
  void unlock() noexcept {
    // Pairs with the next holder's acquire.
    if (held_ != nullptr) std::exchange(held_, nullptr)->store(0, std::memory_order_release);
  }

 private:
  void accumulate(const Block& block, const std::byte* source, std::byte* result,
                  std::uint64_t local_stride);
  /// For a block that is within one stripe.
  void accumulate_locked(const Block& block, const std::byte* source, std::byte* result,
                         std::uint64_t local_stride);
  void wait_for(std::atomic<std::uint32_t>& lock) const;

  const detail::Action& action_;
  Target target_;
  Kernel kernel_;
  std::atomic<std::uint32_t>* held_ = nullptr;
  int blocks_under_lock_ = 0;
};

}  // namespace farside
