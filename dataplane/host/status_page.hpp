#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <farside/detail/counter.hpp>
#include <string_view>

namespace farside::host {

using detail::Counter;
using detail::Traffic;

enum class Route { kSharedMemory, kUcx };
inline constexpr std::array<std::string_view, 2> kRouteNames{"shm", "ucx"};

enum class Operation { kPut, kGet, kAtomic, kAccumulate, kRequest, kReply };
inline constexpr std::array<std::string_view, 6> kOperationNames{"put",        "get",     "atomic",
                                                                 "accumulate", "request", "reply"};

/// What a rank waits for.
enum class WaitCause {
  kNone,
  kBarrier,
  kCollective,
  kQuiesce,
  kCompletion,  ///< A get, a fetching atomic, a flush or a `Request`.
  kReply,
  kWord,
  kCondition,
  kBackPressure,
  kControl,
  kMutex,
};
inline constexpr std::array<std::string_view, 11> kWaitCauseNames{
    "none", "barrier",   "collective",    "quiesce", "completion", "reply",
    "word", "condition", "back_pressure", "control", "mutex"};

/// A wait that is over. Times are `monotonic_ns()`.
struct WaitEvent {
  Counter cause;
  Counter subject;
  Counter began_ns;
  Counter ended_ns;
};

/// What a rank tells its agent without a system call. Only the rank writes it. Each number is read
/// whole, but two of them may be from different moments.
///
/// A wait that ends while it still spins (a few microseconds) is not timed, since reading the clock
/// would cost more than the wait.
struct alignas(4096) StatusPage {
  static constexpr std::size_t kEvents = 64;

  /// The last waits: number `n` is at `events[n % kEvents]`.
  Counter event_count;
  std::array<WaitEvent, kEvents> events;

  /// Not at the start of the page: a CPU stalls a load whose low 12 address bits match a recent
  /// store's, and the start of a segment is where the hottest words are.
  std::array<std::array<Traffic, kOperationNames.size()>, kRouteNames.size()> traffic;
  Counter messages_handled;
  /// Sends that found no credit or no room, and had to wait.
  Counter back_pressure_stalls;
  Counter barriers;
  Counter sleeps;

  /// This rank's live segments, and its own bytes in them.
  Counter segments;
  Counter segment_bytes;

  /// The present wait: a `WaitCause`, a barrier's number or a peer's rank, and when it began.
  Counter wait_cause;
  Counter wait_subject;
  Counter wait_began_ns;
  /// Time in waits that are over, by `WaitCause`.
  std::array<Counter, kWaitCauseNames.size()> waited_ns;

  Traffic& traffic_of(Route route, Operation operation) {
    return traffic[static_cast<std::size_t>(route)][static_cast<std::size_t>(operation)];
  }
};

}  // namespace farside::host
