#pragma once

#include <cstdint>
#include <farside/detail/transfer.hpp>

#include "kernels/kernels.hpp"
#include "rma/cursor.hpp"
#include "rma/stripe_guard.hpp"

namespace farside {

constexpr bool reads_source(detail::Verb verb) { return verb != detail::Verb::kGet; }
constexpr bool has_result(detail::Verb verb) {
  return verb == detail::Verb::kGet || verb == detail::Verb::kGetAccumulate;
}
constexpr bool accumulates(detail::Verb verb) {
  return verb == detail::Verb::kAccumulate || verb == detail::Verb::kGetAccumulate;
}

/// Does an action to blocks of a segment's part that this process has mapped. Callers on the part's
/// host and the server of callers on other hosts both use it, so they are atomic against each
/// other.
///
/// An accumulate goes in steps, each under the lock of one stripe.
class Applier {
 public:
  /// For the application's threads, which wait for a stripe's lock.
  Applier(const detail::Action& action, const detail::Window& window, const AgentClient& agent)
      : Applier(action, window, &agent, 0) {}
  /// For a thread that serves other hosts, which becomes `blocked()` instead of waiting. It passes
  /// over the `steps_done` of an earlier attempt at the same blocks.
  Applier(const detail::Action& action, const detail::Window& window, std::uint64_t steps_done)
      : Applier(action, window, nullptr, steps_done) {}

  /// The block must be inside the part. Its rows are `local_stride` apart in `source` and `result`,
  /// neither of which overlaps it.
  void apply(const Block& block, const std::byte* source, std::byte* result,
             std::uint64_t local_stride) {
    std::byte* remote = window_.base + block.offset;
    if (kernel_ != nullptr) return accumulate(block, source, result, local_stride);
    copy_rows(action_.verb == detail::Verb::kPut
                  ? Rows{remote, block.stride, source, local_stride, block.row_bytes, block.rows}
                  : Rows{result, local_stride, remote, block.stride, block.row_bytes, block.rows});
  }

  /// Lets go of the last stripe, which is kept in case the next block is in it too.
  void unlock() noexcept { guard_.unlock(); }

  /// Whether it has given up on a lock. From then on `apply` does nothing.
  [[nodiscard]] bool blocked() const noexcept { return steps_to_skip_ == kBlocked; }
  [[nodiscard]] std::uint64_t steps_done() const noexcept { return steps_done_; }

 private:
  static constexpr std::uint64_t kBlocked = UINT64_MAX;

  Applier(const detail::Action& action, const detail::Window& window, const AgentClient* agent,
          std::uint64_t steps_done)
      : action_(action),
        window_(window),
        kernel_(accumulates(action.verb) ? kernel_of(action) : nullptr),
        guard_(agent),
        steps_to_skip_(steps_done) {}

  void accumulate(const Block& block, const std::byte* source, std::byte* result,
                  std::uint64_t local_stride);
  /// For a row that runs into another stripe. It takes one step for each.
  void accumulate_long_row(std::uint64_t offset, std::uint64_t bytes, const std::byte* source,
                           std::byte* result);
  /// One step, for a block that is within one stripe.
  void accumulate_in_stripe(const Block& block, const std::byte* source, std::byte* result,
                            std::uint64_t local_stride);
  /// One step, for an unaligned element that lies in two stripes.
  void accumulate_across_stripes(std::uint64_t offset, const std::byte* source, std::byte* result);
  /// False if the step is to be left out.
  bool begin_step(std::uint64_t stripe);
  /// Both need the lock. The second is for bytes that atomics may change meanwhile.
  void update(std::byte* to, const std::byte* source, std::byte* result, std::uint64_t bytes) const;
  void update_atomically(std::byte* to, const std::byte* source, std::byte* result,
                         std::uint64_t bytes) const;

  const detail::Action& action_;
  const detail::Window& window_;
  Kernel kernel_;
  StripeGuard guard_;
  std::uint64_t steps_to_skip_;
  std::uint64_t steps_done_ = 0;
};

}  // namespace farside
