#include "launcher/own_limits.hpp"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include "base/failure.hpp"

namespace farside::services {
namespace {

constexpr rlim_t kOwnDescriptors = 32;
/// Its socket, its process, and its two streams of output.
constexpr rlim_t kDescriptorsPerRank = 4;
constexpr rlim_t kAddressSpace = 192 << 20;
constexpr std::size_t kStackBytes = 1 << 20;

}  // namespace

void fit_agent_to_limits(int ranks) {
  // By default each of gRPC's threads, whose number grows with the cores, would reserve 72 MiB.
  mallopt(M_ARENA_MAX, 1);
  pthread_attr_t threads;
  pthread_attr_init(&threads);
  pthread_attr_setstacksize(&threads, kStackBytes);
  pthread_setattr_default_np(&threads);
  pthread_attr_destroy(&threads);

  rlimit limit{};
  const rlim_t descriptors = kOwnDescriptors + kDescriptorsPerRank * ranks;
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < descriptors) {
    fail_errno(concat("give the agent ", descriptors, " file descriptors"), EMFILE);
  }
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < kAddressSpace) {
    fail_errno(concat("give the agent ", format_bytes(kAddressSpace)), ENOMEM);
  }
}

}  // namespace farside::services
