#include "messaging/lease.hpp"

#include <sys/epoll.h>

#include "base/failure.hpp"

namespace farside {
namespace {

void control(const Fd& epoll, int action, int watched) {
  epoll_event event{.events = EPOLLIN};
  if (epoll_ctl(epoll.get(), action, watched, &event) != 0) fail_errno("watch the network");
}

}  // namespace

Lease::Lease(int wire_events) : wire_events_(wire_events), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) fail_errno("watch the network");
  control(epoll_, EPOLL_CTL_ADD, timer_.fd());
  control(epoll_, EPOLL_CTL_ADD, wire_events_);
  watch_wire(false);
}

void Lease::give_to_helper() {
  if (expiry_ != 0) set_expiry(0);
  if (!watching_) watch_wire(true);
}

void Lease::end() {
  set_expiry(0);
  watch_wire(false);
}

void Lease::watch_wire(bool on) {
  // Adding one epoll descriptor to another checks the whole graph for loops; changing it does not.
  epoll_event event{.events = on ? EPOLLIN : 0U};
  epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, wire_events_, &event);
  watching_ = on;
}

void Lease::set_expiry(std::uint64_t time) {
  timer_.set(time);
  expiry_ = time;
}

}  // namespace farside
