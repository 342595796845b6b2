#include "progress/idle_polls.hpp"

#include <sched.h>

#include <mutex>
#include <utility>

#include "base/clock.hpp"

namespace farside {
namespace {

constexpr std::uint32_t kPollsPerLook = 16;

/// One thread's polls since its rank last handled a message or ended a wait.
struct IdlePolls {
  std::uint32_t count;
  std::uint64_t rank_events;
  /// When they began, or were last published.
  std::uint64_t since_ns;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local IdlePolls idle_polls{};

}  // namespace

void note_idle_poll(const WaitPolicy& policy) {
  if (++idle_polls.count % kPollsPerLook != 0) return;
  if (policy.crowded) sched_yield();
  telemetry::StatusPage& status = *policy.status;
  const std::uint64_t events = status.messages_handled.get() + status.event_count.get();
  const std::uint64_t now = monotonic_ns();
  if (std::exchange(idle_polls.rank_events, events) != events || idle_polls.since_ns == 0) {
    idle_polls.since_ns = now;
  }
  if (now - idle_polls.since_ns < kDescribedNs || wait_hooks().describe_call == nullptr) return;

  const std::string call = wait_hooks().describe_call();
  static std::mutex writing;
  const std::lock_guard held(writing);
  status.idle_poll[call.copy(status.idle_poll.data(), status.idle_poll.size() - 1)] = '\0';
  status.idle_poll_ns.set(idle_polls.since_ns = monotonic_ns());
}

}  // namespace farside
