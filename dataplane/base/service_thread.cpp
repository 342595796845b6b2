#include "base/service_thread.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "base/failure.hpp"

namespace farside {

std::thread start_service_thread(const char* what, std::function<void()> run) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread;
  try {
    thread = std::thread(std::move(run));
  } catch (const std::system_error& error) {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    // A thread fails with one errno, whether its stack or a process slot is lacking.
    rlimit space{};
    getrlimit(RLIMIT_AS, &space);
    fail_errno(concat("start ", what, ", with its stack (ulimit -s)"),
               space.rlim_cur == RLIM_INFINITY ? error.code().value() : ENOMEM);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

void ask_for_short_slices() {
  struct {  // sched_attr, which glibc declares only from 2.41
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER) {
    return;
  }
  attributes.runtime_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace farside
