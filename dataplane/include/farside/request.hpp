#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace farside {

/// An operation that has been started. It owns nothing and may be copied or dropped; a `flush` of
/// its rank completes it too. A default one is complete.
class [[nodiscard]] Request {
 public:
  Request() = default;
  Request(int rank, std::uint64_t ticket) noexcept : ticket_(ticket), rank_(rank) {}

  /// True if the operation was complete when its call returned, as between ranks that share memory.
  /// It makes no progress.
  [[nodiscard]] bool was_immediate() const noexcept { return ticket_ == 0; }

  /// Whether it is complete. If it is not, makes progress and may run handlers.
  [[nodiscard]] bool test() const { return ticket_ == 0 || test_remote(); }

  /// Returns when it is complete. Runs handlers meanwhile.
  void wait() const {
    if (ticket_ != 0) wait_remote();
  }

 private:
  [[nodiscard]] bool test_remote() const;
  void wait_remote() const;

  std::uint64_t ticket_ = 0;
  int rank_ = 0;
};

}  // namespace farside
#pragma GCC visibility pop
