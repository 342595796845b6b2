#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "control/coordinator.hpp"

namespace farside::services {

/// The coordinator behind one lock, with the thread that watches its deadlines. The lock also
/// guards the reactors, which is safe because gRPC never runs a reaction from inside a call that
/// starts an operation.
class Core {
 public:
  explicit Core(CoordinatorOptions options)
      : coordinator_(std::move(options)), timer_([this] { watch_deadlines(); }) {}

  ~Core() {
    with([this](Coordinator&) { stopping_ = true; });
    deadline_moved_.notify_one();
    timer_.join();
  }

  template <class Action>
  void with(Action action) {
    const std::lock_guard lock(mutex_);
    const TimePoint before = coordinator_.next_deadline();
    action(coordinator_);
    if (coordinator_.next_deadline() < before) deadline_moved_.notify_one();
  }

  void count_streams(int change) {
    const std::lock_guard lock(mutex_);
    streams_ += change;
    if (streams_ == 0) drained_.notify_all();
  }

  /// Waits, for at most `limit`, until no stream that was counted is open.
  void drain(Duration limit) {
    std::unique_lock lock(mutex_);
    drained_.wait_for(lock, limit, [this] { return streams_ == 0; });
  }

 private:
  void watch_deadlines() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      const TimePoint deadline = coordinator_.next_deadline();
      if (deadline <= Clock::now()) {
        coordinator_.expire();
      } else {
        deadline_moved_.wait_until(lock, deadline);
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable deadline_moved_;
  std::condition_variable drained_;
  Coordinator coordinator_;
  int streams_ = 0;
  bool stopping_ = false;
  std::thread timer_;
};

}  // namespace farside::services
