#pragma once

#include <cstdint>

#include "base/fd.hpp"

namespace farside {

/// A descriptor that becomes readable at a set time. Setting it wakes nobody before then.
class TimerFd {
 public:
  TimerFd();

  /// Replaces the earlier time, a `monotonic_ns()`, and makes it unreadable until the new one.
  void set(std::uint64_t time_ns) const;
  void cancel() const { set(0); }

  [[nodiscard]] int fd() const noexcept { return fd_.get(); }

 private:
  Fd fd_;
};

}  // namespace farside
