#pragma once

#include <cstdint>

#include "base/doorbell.hpp"
#include "host/status_page.hpp"

namespace farside {

class Network;

/// How this rank's threads pass the time; shared by all their waits.
struct Idling {
  /// Polls before a wait first gives up its core.
  int spins = 0;
  /// How long it then yields before it sleeps.
  std::uint64_t yield_ns = 0;
  /// Whether the last yield ran another thread. If so, spinning would only keep that one waiting.
  std::atomic<bool> core_contended = false;

  bool several_threads = false;
  Doorbell* doorbell = nullptr;
  host::StatusPage* status = nullptr;
  Network* network = nullptr;
};

/// What a thread waits for.
struct Wait {
  host::WaitCause cause;
  /// As `cause` says.
  std::uint64_t subject = 0;
  std::uint64_t detail = 0;
  /// False to leave requests unhandled meanwhile. Replies are always handled.
  bool handles_requests = true;
  /// No sleep lasts beyond this `monotonic_ns()`, unless it is 0.
  std::uint64_t deadline_ns = 0;
};

/// The pauses of one wait: it spins, then yields, then sleeps, and shows on the status page.
class Backoff {
 public:
  Backoff(Idling& idling, const Wait& wait) noexcept
      : idling_(idling),
        wait_(wait),
        spins_left_(idling.core_contended.load(std::memory_order_relaxed) ? 0 : idling.spins) {}
  Backoff(const Backoff&) = delete;
  Backoff& operator=(const Backoff&) = delete;
  ~Backoff() {
    if (began_ns_ != 0) [[unlikely]]
      record();
  }

  /// Call after a poll that found nothing; then look again.
  void pause() {
    if (spins_left_ > 0) [[likely]] {
      --spins_left_;
      relax_cpu();
    } else {
      pause_longer();
    }
  }

  /// Call after a poll that found work, since more is likely to follow.
  void reset() noexcept {
    if (began_ns_ != 0) [[unlikely]]
      wake_up();
    if (!idling_.core_contended.load(std::memory_order_relaxed)) spins_left_ = idling_.spins;
  }

  [[nodiscard]] bool spinning() const noexcept { return spins_left_ > 0; }
  /// Whether the helper thread has been left in charge of the network.
  [[nodiscard]] bool sleeping() const noexcept { return announced_ != 0; }

 private:
  void pause_longer();
  void sleep();
  void wake_up() noexcept;
  void show(std::uint64_t now) noexcept;
  void record() noexcept;

  Idling& idling_;
  const Wait& wait_;
  int spins_left_;
  std::uint32_t announced_ = 0;
  bool slept_ = false;
  std::uint64_t began_ns_ = 0;
  std::uint64_t idle_since_ns_ = 0;
};

}  // namespace farside
