#include "base/pinning.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace farside {

std::uint64_t raise_pinning_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_max == RLIM_INFINITY) return kNoPinningLimit;
  // CAP_IPC_LOCK lifts the limit, but not inside a user namespace, so the kernel is asked.
  const std::size_t more = limit.rlim_max + getpagesize();
  void* range = mmap(nullptr, more, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) return limit.rlim_max;
  const bool lifted = syscall(SYS_mlock2, range, more, MLOCK_ONFAULT) == 0;
  munmap(range, more);
  return lifted ? kNoPinningLimit : limit.rlim_max;
}

}  // namespace farside
