#include "progress/backoff.hpp"

#include <sched.h>

#include <algorithm>
#include <mutex>

#include "base/clock.hpp"
#include "progress/network.hpp"

namespace farside {
namespace {

using namespace std::chrono_literals;
using telemetry::WaitCause;

/// A yield that takes longer than this has run another thread.
constexpr std::uint64_t kSwitchNs = 2'500;
/// One that takes this long has lost a time slice to a thread that computes, as the next would.
/// For a while, waits then spin a little longer and go to sleep, since a woken thread runs at once.
constexpr std::uint64_t kTimeSliceNs = 700'000;
constexpr std::uint64_t kUnyieldingNs = 100'000'000;
constexpr std::uint64_t kUnyieldingSpinNs = 50'000;

/// Bounds the delay from a ring that crossed the announcement; see `Doorbell`.
constexpr auto kFirstSleep = 1ms;
/// Plain stores ring no `Doorbell`, and must be noticed within 10 ms.
constexpr auto kWatchingSleep = 8ms;
constexpr auto kDeepSleep = 500ms;

WaitHooks process_hooks;

bool watches_memory(WaitCause cause) {
  return cause == WaitCause::kWord || cause == WaitCause::kCondition || cause == WaitCause::kMutex;
}

}  // namespace

WaitHooks& wait_hooks() noexcept { return process_hooks; }

void Backoff::pause_longer() {
  if (process_hooks.while_waiting != nullptr) process_hooks.while_waiting();
  if (pauses_.announced != 0) return sleep();
  const std::uint64_t now = monotonic_ns();
  if (pauses_.idle_since_ns == 0) {
    pauses_.idle_since_ns = now;
    publish(now);
  }
  const bool yields = now >= policy_.next_yield_ns.load(std::memory_order_relaxed);
  if (now - pauses_.idle_since_ns > (yields ? policy_.yield_ns : kUnyieldingSpinNs)) {
    pauses_.announced = policy_.doorbell->announce(watches_memory(wait_.cause));
    pauses_.slept = false;
    if (policy_.network != nullptr) policy_.network->hand_over();
  }
  // After an announcement either also gives a store that crossed it the time to arrive.
  if (yields) return yield(now);
  for (int spin = 0; spin < 16; ++spin) relax_cpu();
}

void Backoff::yield(std::uint64_t now) noexcept {
  sched_yield();
  if (policy_.spins == 0) return;
  const std::uint64_t taken = monotonic_ns() - now;
  const bool lost_slice = taken > kTimeSliceNs;
  if (lost_slice) policy_.next_yield_ns.store(now + kUnyieldingNs, std::memory_order_relaxed);
  if (lost_slice || pauses_.announced == 0) {
    policy_.core_contended.store(taken > kSwitchNs && !lost_slice, std::memory_order_relaxed);
  }
}

void Backoff::sleep() {
  std::chrono::nanoseconds limit =
      watches_memory(wait_.cause) || process_hooks.while_waiting != nullptr ? kWatchingSleep
                                                                            : kDeepSleep;
  if (!std::exchange(pauses_.slept, true)) limit = kFirstSleep;
  if (wait_.deadline_ns != 0) {
    const std::uint64_t left = wait_.deadline_ns - std::min(wait_.deadline_ns, monotonic_ns());
    limit = std::chrono::nanoseconds(std::min<std::uint64_t>(limit.count(), left));
  }
  policy_.status->sleeps.add_concurrently(1);
  if (policy_.doorbell->sleep(pauses_.announced, limit)) {
    reset();
  } else {
    // A handler's or another thread's wait may have come and gone.
    publish(monotonic_ns());
  }
}

void Backoff::wake_up() noexcept {
  if (pauses_.announced != 0 && !policy_.several_threads) policy_.doorbell->withdraw();
  pauses_.announced = 0;
  pauses_.idle_since_ns = 0;
}

void Backoff::publish(std::uint64_t now) {
  if (pauses_.began_ns == 0) pauses_.began_ns = now;
  telemetry::StatusPage& status = *policy_.status;
  status.wait_subject.set(wait_.subject);
  status.wait_detail.set(wait_.detail);
  status.wait_operand.set(wait_.operand);
  status.wait_began_ns.set(pauses_.began_ns);
  status.wait_cause.set(static_cast<std::uint64_t>(wait_.cause));
  if (process_hooks.describe_call != nullptr && now - pauses_.began_ns > kDescribedNs)
    publish_call();
}

void Backoff::publish_call() {
  // Threads that wait at once take turns on the page, and each describes its call only once.
  static thread_local std::uint64_t described_wait = 0;
  static thread_local decltype(telemetry::StatusPage::call) call;
  static std::mutex writing;
  if (std::exchange(described_wait, pauses_.began_ns) != pauses_.began_ns) {
    call[process_hooks.describe_call().copy(call.data(), call.size() - 1)] = '\0';
  }
  const std::lock_guard held(writing);
  telemetry::StatusPage& status = *policy_.status;
  status.call = call;
  status.call_wait_began_ns.set(pauses_.began_ns);
}

void Backoff::record() noexcept {
  wake_up();
  const std::uint64_t now = monotonic_ns();
  const auto cause = static_cast<std::size_t>(wait_.cause);
  telemetry::StatusPage& status = *policy_.status;
  status.wait_cause.set(static_cast<std::uint64_t>(WaitCause::kNone));
  status.waited_ns[cause].add_concurrently(now - pauses_.began_ns);

  telemetry::WaitEvent& event =
      status.events[status.event_count.get() % telemetry::StatusPage::kEvents];
  event.cause.set(cause);
  event.subject.set(wait_.subject);
  event.detail.set(wait_.detail);
  event.operand.set(wait_.operand);
  event.collective.set(status.entered_collective.get());
  event.began_ns.set(pauses_.began_ns);
  event.ended_ns.set(now);
  status.event_count.add(1);
  if (policy_.trace == nullptr) return;
  policy_.trace->add({telemetry::TraceEvent::Kind::kWait, pauses_.began_ns, cause, wait_.subject,
                      wait_.detail, wait_.operand, status.entered_collective.get(), now});
}

}  // namespace farside
