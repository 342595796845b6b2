#pragma once

#include <cstdint>
#include <farside/atomics.hpp>
#include <farside/global_ptr.hpp>

#pragma GCC visibility push(default)
namespace farside {

/// Hands out the numbers 0, 1, 2 and so on, each once, to whichever rank asks. The rank that it
/// lives on takes no part. `Team::allocate_counter` makes one; the handle owns nothing.
class TaskCounter {
 public:
  TaskCounter() = default;
  explicit TaskCounter(GlobalPtr<std::int64_t> word) noexcept : word_(word) {}

  /// Takes the next `count` numbers, and returns the first.
  [[nodiscard]] std::int64_t next(std::uint32_t count = 1) const {
    return detail::atomic<detail::AtomicOp::kAdd, true>(word_, std::int64_t{count});
  }

  /// Collective: waits until all ranks are done with it, and starts it again at 0.
  void reset() const;

  [[nodiscard]] std::uint64_t key() const noexcept { return word_.place().segment; }

 private:
  GlobalPtr<std::int64_t> word_;
};

}  // namespace farside
#pragma GCC visibility pop
