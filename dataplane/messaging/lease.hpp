#pragma once

#include <cstdint>

#include "base/fd.hpp"
#include "base/timer.hpp"

namespace farside {

/// Decides whether the application or the helper thread looks after the wire.
///
/// While the application polls it keeps pushing a timer ahead of itself, and the helper sleeps
/// through all traffic. When the timer runs out the helper takes over and sleeps on the wire's
/// events. All calls but `fd` need the network's lock. Times are `monotonic_ns()`.
class Lease {
 public:
  /// The longest that a remote operation or a buffered message waits after the last poll.
  static constexpr std::uint64_t kTermNs = 400'000;

  explicit Lease(int wire_events);

  /// Readable when the helper should look.
  [[nodiscard]] int fd() const noexcept { return epoll_.get(); }

  /// The application has polled.
  void renew(std::uint64_t now) {
    if (watching_) watch_wire(false);
    if (expiry_ < now + kTermNs / 2) set_expiry(now + kTermNs);
  }

  /// The application leaves work behind for which the wire may raise no event.
  void remind_helper(std::uint64_t now) {
    if (expiry_ == 0) set_expiry(now + kTermNs);
  }

  [[nodiscard]] bool held_by_application(std::uint64_t now) const noexcept {
    return !watching_ && expiry_ > now;
  }
  [[nodiscard]] bool with_helper() const noexcept { return watching_ && expiry_ == 0; }

  /// The wire is armed, and nothing is left to do until it raises an event.
  void give_to_helper();

  /// Leaves the helper nothing to wake for.
  void end();

 private:
  void watch_wire(bool on);
  void set_expiry(std::uint64_t time);

  int wire_events_;
  Fd epoll_;
  Timer timer_;
  bool watching_ = false;
  std::uint64_t expiry_ = 0;
};

}  // namespace farside
