#include "common/event_loop.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/failure.hpp"

namespace farside::services {
namespace {

constexpr std::uint64_t kDoorbell = 0;

void add_to(const Fd& epoll, int fd, std::uint64_t id) {
  epoll_event event{.events = EPOLLIN, .data = {.u64 = id}};
  if (epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event) != 0) fail_errno("watch a descriptor");
}

}  // namespace

EventLoop::EventLoop()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)), doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!epoll_ || !doorbell_) fail_errno("create an event loop");
  add_to(epoll_, doorbell_.get(), kDoorbell);
}

void EventLoop::post(Task task) {
  const std::lock_guard lock(mutex_);
  posted_.push_back(std::move(task));
  if (posted_.size() == 1) eventfd_write(doorbell_.get(), 1);
}

void EventLoop::run_until(const std::function<bool()>& done) {
  std::array<epoll_event, 64> events{};
  while (!done()) {
    int timeout_ms = -1;
    if (!timers_.empty()) {
      const auto left =
          std::chrono::ceil<std::chrono::milliseconds>(timers_.begin()->first.first - Clock::now());
      timeout_ms = static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX));
    }
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms);
    if (count < 0 && errno != EINTR) fail_errno("wait for events");
    for (int index = 0; index < count; ++index) {
      const std::uint64_t id = events.at(index).data.u64;
      if (id == kDoorbell) {
        run_posted();
      } else if (const auto watch = watches_.find(id); watch != watches_.end()) {
        Task(watch->second)();  // A copy, since the task may end its own watch.
      }
    }
    run_timers();
  }
}

void EventLoop::run_posted() {
  eventfd_t rings = 0;
  eventfd_read(doorbell_.get(), &rings);
  std::vector<Task> tasks;
  {
    const std::lock_guard lock(mutex_);
    tasks.swap(posted_);
  }
  for (const Task& task : tasks) task();
}

void EventLoop::run_timers() {
  const TimePoint now = Clock::now();
  while (!timers_.empty() && timers_.begin()->first.first <= now) {
    timers_.extract(timers_.begin()).mapped()();
  }
}

void Timer::start(Duration delay, EventLoop::Task task) {
  cancel();
  key_.first = Clock::now() + delay;
  loop_.timers_.emplace(key_, std::move(task));
}

Watch::Watch(EventLoop& loop, int fd, EventLoop::Task task)
    : loop_(loop), fd_(fd), id_(++loop.last_id_) {
  add_to(loop_.epoll_, fd_, id_);
  loop_.watches_.emplace(id_, std::move(task));
}

Watch::~Watch() {
  epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, fd_, nullptr);
  loop_.watches_.erase(id_);
}

}  // namespace farside::services
