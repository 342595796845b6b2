#pragma once

#include <functional>
#include <thread>

#include "base/timer_fd.hpp"
#include "progress/engine.hpp"

namespace farside {

/// The thread that Farside adds to every rank. It listens to the agent, serves other hosts while
/// the application computes or sleeps, and ends the process when the job has ended and the
/// application does not. It never runs a user's handler and takes no signals.
class HelperThread {
 public:
  /// `on_end`, if it is set, takes the place of the time that the application gets to leave.
  HelperThread(ProgressEngine& engine, std::function<void()> on_end);
  ~HelperThread();

 private:
  void run() noexcept;
  void serve_until_end();
  void see_process_out();

  ProgressEngine& engine_;
  std::function<void()> on_end_;
  TimerFd stop_;
  std::thread thread_;
};

}  // namespace farside
