#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "base/fd.hpp"
#include "common/time.hpp"

namespace farside::services {

/// The one thread on which an agent's logic runs. It sleeps until a descriptor, a timer or `post`
/// has something for it. Only `post` may be called from other threads.
class EventLoop {
 public:
  using Task = std::function<void()>;

  EventLoop();

  void post(Task task);

  /// Runs tasks until `done` holds, which it tests after each batch.
  void run_until(const std::function<bool()>& done);

 private:
  friend class Timer;
  friend class Watch;

  void run_posted();
  void run_timers();

  Fd epoll_;
  Fd doorbell_;
  std::uint64_t last_id_ = 0;
  std::unordered_map<std::uint64_t, Task> watches_;
  std::map<std::pair<TimePoint, std::uint64_t>, Task> timers_;
  std::mutex mutex_;
  std::vector<Task> posted_;
};

/// Runs a task once, later, unless it is cancelled or destroyed first.
class Timer {
 public:
  explicit Timer(EventLoop& loop) : loop_(loop), key_(kNever, ++loop.last_id_) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  /// Replaces a task that is pending.
  void start(Duration delay, EventLoop::Task task);
  void cancel() { loop_.timers_.erase(key_); }
  [[nodiscard]] bool pending() const { return loop_.timers_.contains(key_); }

 private:
  EventLoop& loop_;
  std::pair<TimePoint, std::uint64_t> key_;
};

/// Runs a task whenever a descriptor, which must outlive this, is readable. The task may destroy
/// it.
class Watch {
 public:
  Watch(EventLoop& loop, int fd, EventLoop::Task task);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

 private:
  EventLoop& loop_;
  int fd_;
  std::uint64_t id_;
};

}  // namespace farside::services
