#include "progress/progress_owner.hpp"

#include <sys/epoll.h>

#include "base/failure.hpp"

namespace farside {
namespace {

void control(const Fd& epoll, int action, int watched) {
  epoll_event event{.events = EPOLLIN};
  if (epoll_ctl(epoll.get(), action, watched, &event) != 0) fail_errno("watch the network");
}

}  // namespace

ProgressOwner::ProgressOwner(std::vector<int> transport_events)
    : transport_events_(std::move(transport_events)), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) fail_errno("watch the network");
  control(epoll_, EPOLL_CTL_ADD, timer_.fd());
  for (const int events : transport_events_) control(epoll_, EPOLL_CTL_ADD, events);
  watch_transport(false);
}

void ProgressOwner::give_to_helper(std::uint64_t wake_at) {
  if (expiry_ != wake_at) set_expiry(wake_at);
  parked_ = true;
  if (!watching_) watch_transport(true);
}

void ProgressOwner::end() {
  set_expiry(0);
  watch_transport(false);
}

void ProgressOwner::watch_transport(bool on) {
  // Adding one epoll descriptor to another checks the whole graph for loops; changing it does not.
  epoll_event event{.events = on ? EPOLLIN : 0U};
  for (const int events : transport_events_) epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, events, &event);
  watching_ = on;
}

void ProgressOwner::set_expiry(std::uint64_t time) {
  timer_.set(time);
  expiry_ = time;
  parked_ = false;
}

}  // namespace farside
