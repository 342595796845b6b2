#pragma once

#include <climits>
#include <cstdint>
#include <farside/waiting.hpp>
#include <string>

#include "telemetry/status_page.hpp"
#include "telemetry/trace_ring.hpp"
#include "transport/shm/doorbell.hpp"

namespace farside {

class Network;

/// How this rank's threads pass the time; shared by all their waits.
struct WaitPolicy {
  /// Polls before a wait first gives up its core.
  int spins = 0;
  /// How long it then yields before it sleeps.
  std::uint64_t yield_ns = 0;
  /// Whether the last yield ran another thread, or one has since waited for the engine's lock. If
  /// so, spinning would only keep that one waiting.
  std::atomic<bool> core_contended = false;
  /// No wait yields before this `monotonic_ns()`.
  std::atomic<std::uint64_t> next_yield_ns = 0;

  /// Whether the host's ranks outnumber its cores.
  bool crowded = false;
  bool several_threads = false;
  Doorbell* doorbell = nullptr;
  telemetry::StatusPage* status = nullptr;
  Network* network = nullptr;
  /// Null unless the job is traced.
  telemetry::TraceRing* trace = nullptr;
};

/// What a thread waits for.
struct Wait {
  telemetry::WaitCause cause;
  /// As `cause` says.
  std::uint64_t subject = 0;
  std::uint64_t detail = 0;
  std::uint64_t operand = 0;
  /// False to leave requests unhandled meanwhile. Replies are always handled.
  bool handles_requests = true;
  /// No sleep lasts beyond this `monotonic_ns()`, unless it is 0.
  std::uint64_t deadline_ns = 0;
  /// For one step of a longer wait: where its pauses have got to, and are left again.
  detail::Pauses* carried = nullptr;
};

/// As in `JoinOptions`. They are for every wait of this process.
struct WaitHooks {
  void (*while_waiting)() = nullptr;
  std::string (*describe_call)() = nullptr;
};
WaitHooks& wait_hooks() noexcept;

/// How long a wait lasts before `describe_call` is asked. It is less than a wait's longest sleep,
/// so that one sleep is enough.
inline constexpr std::uint64_t kDescribedNs = 400'000'000;

/// The pauses of one wait: it spins, then yields, then sleeps, and shows on the status page.
class Backoff {
 public:
  /// In carried pauses' `spins_left`, makes the next step the one that closes the wait.
  static constexpr int kLastStep = INT_MAX;

  Backoff(WaitPolicy& policy, const Wait& wait) noexcept
      : policy_(policy),
        wait_(wait),
        pauses_{.spins_left =
                    policy.core_contended.load(std::memory_order_relaxed) ? 0 : policy.spins} {
    if (wait.carried != nullptr && wait.carried->spins_left >= 0) [[unlikely]]
      pauses_ = *wait.carried;
  }
  Backoff(const Backoff&) = delete;
  Backoff& operator=(const Backoff&) = delete;
  ~Backoff() {
    if (wait_.carried != nullptr && wait_.carried->spins_left != kLastStep) [[unlikely]] {
      *wait_.carried = pauses_;
    } else if (pauses_.began_ns != 0) [[unlikely]] {
      record();
    }
  }

  /// Call after a poll that found nothing; then look again.
  void pause() {
    if (pauses_.spins_left > 0) [[likely]] {
      --pauses_.spins_left;
      relax_cpu();
    } else {
      pause_longer();
    }
  }

  /// Call after a poll that found work, since more is likely to follow.
  void reset() noexcept {
    if (pauses_.began_ns != 0) [[unlikely]]
      wake_up();
    if (!policy_.core_contended.load(std::memory_order_relaxed)) pauses_.spins_left = policy_.spins;
  }

  [[nodiscard]] bool spinning() const noexcept { return pauses_.spins_left > 0; }
  /// Whether the helper thread has been left in charge of the network.
  [[nodiscard]] bool sleeping() const noexcept { return pauses_.announced != 0; }

 private:
  void pause_longer();
  void yield(std::uint64_t now) noexcept;
  void sleep();
  void wake_up() noexcept;
  void publish(std::uint64_t now);
  void publish_call();
  void record() noexcept;

  WaitPolicy& policy_;
  const Wait& wait_;
  detail::Pauses pauses_;
};

}  // namespace farside
