#pragma once

#include <cstdint>
#include <vector>

#include "base/fd.hpp"
#include "base/timer_fd.hpp"

namespace farside {

/// Decides whether the application or the helper thread makes progress on the transport.
///
/// While the application polls it keeps moving a timer's expiry ahead, and the helper sleeps
/// through all traffic. When the timer expires the helper takes over, and sleeps on the transport's
/// events. All calls but `fd` need the network's lock. Times are `monotonic_ns()`.
class ProgressOwner {
 public:
  /// The longest that a remote operation or a buffered message waits after the last poll.
  static constexpr std::uint64_t kTermNs = 400'000;

  explicit ProgressOwner(std::vector<int> transport_events);

  /// Readable when the helper should look.
  [[nodiscard]] int fd() const noexcept { return epoll_.get(); }

  /// The application has polled.
  void renew(std::uint64_t now) {
    if (watching_) watch_transport(false);
    if (parked_ || expiry_ < now + kTermNs / 2) set_expiry(now + kTermNs);
  }

  /// The application leaves work behind for which the transport may raise no event.
  void remind_helper(std::uint64_t now) {
    if (parked_) set_expiry(now + kTermNs);
  }

  [[nodiscard]] bool held_by_application(std::uint64_t now) const noexcept {
    return !watching_ && expiry_ > now;
  }
  [[nodiscard]] bool with_helper() const noexcept { return watching_ && parked_; }

  /// What makes `fd` readable: the transport's events, and a time other than 0.
  [[nodiscard]] bool watches_transport() const noexcept { return watching_; }
  [[nodiscard]] std::uint64_t expiry() const noexcept { return expiry_; }

  /// The transport is armed, and nothing is left to do until it raises an event, or until
  /// `wake_at` if that is not 0.
  void give_to_helper(std::uint64_t wake_at);

  /// Leaves the helper nothing to wake for.
  void end();

 private:
  void watch_transport(bool on);
  void set_expiry(std::uint64_t time);

  std::vector<int> transport_events_;
  Fd epoll_;
  TimerFd timer_;
  bool watching_ = false;
  /// Whether `expiry_` is the `wake_at` of `give_to_helper`, and not the end of a term.
  bool parked_ = true;
  std::uint64_t expiry_ = 0;
};

}  // namespace farside
