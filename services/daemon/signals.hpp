#pragma once

#include <sys/signalfd.h>

#include <initializer_list>

#include "base/fd.hpp"

namespace farside::services {

/// Turns signals into input. Create it before other threads exist, so that they block them too.
class Signals {
 public:
  /// A SIGHUP that is ignored, as under nohup, stays so.
  explicit Signals(std::initializer_list<int> numbers);

  /// Gives these their usual effect again.
  static void release(std::initializer_list<int> numbers);

  /// Has one take its usual effect on this process, once.
  static void raise_now(int number);

  /// Waits for the next one.
  [[nodiscard]] signalfd_siginfo next() const;

  /// Whether `next()` would return at once.
  [[nodiscard]] bool pending() const;

  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  Fd fd_;
};

}  // namespace farside::services
