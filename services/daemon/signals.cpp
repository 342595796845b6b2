#include "daemon/signals.hpp"

#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "base/failure.hpp"

namespace farside::services {

namespace {

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

}  // namespace

void Signals::release(std::initializer_list<int> numbers) {
  const sigset_t set = set_of(numbers);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

void Signals::raise_now(int number) {
  const sigset_t set = set_of({number});
  std::raise(number);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

Signals::Signals(std::initializer_list<int> numbers) {
  sigset_t set = set_of(numbers);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler == SIG_IGN) sigdelset(&set, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  fd_ = Fd(signalfd(-1, &set, SFD_CLOEXEC));
  if (!fd_) fail_errno("watch for signals");
  std::signal(SIGPIPE, SIG_IGN);
}

bool Signals::pending() const {
  pollfd wanted{fd(), POLLIN};
  return poll(&wanted, 1, 0) == 1;
}

signalfd_siginfo Signals::next() const {
  signalfd_siginfo info{};
  if (TEMP_FAILURE_RETRY(read(fd(), &info, sizeof info)) < 0) fail_errno("read a signal");
  return info;
}

}  // namespace farside::services
