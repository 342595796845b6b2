#include "base/timer_fd.hpp"

#include <sys/timerfd.h>

#include "base/failure.hpp"

namespace farside {

TimerFd::TimerFd() : fd_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
  if (!fd_) fail_errno("create a timer");
}

void TimerFd::set(std::uint64_t time_ns) const {
  const itimerspec when{.it_value = {.tv_sec = static_cast<time_t>(time_ns / 1'000'000'000),
                                     .tv_nsec = static_cast<long>(time_ns % 1'000'000'000)}};
  timerfd_settime(fd(), TFD_TIMER_ABSTIME, &when, nullptr);
}

}  // namespace farside
