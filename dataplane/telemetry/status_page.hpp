#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <farside/detail/counter.hpp>
#include <string_view>

namespace farside::telemetry {

using detail::Counter;
using detail::Traffic;

enum class Route : std::uint8_t { kSharedMemory, kTcp, kUcx };
inline constexpr std::array<std::string_view, 3> kRouteNames{"shm", "tcp", "ucx"};

/// `kCollective` is a collective call that moves data.
enum class Operation { kPut, kGet, kAtomic, kAccumulate, kRequest, kReply, kBarrier, kCollective };
inline constexpr std::array<std::string_view, 8> kOperationNames{
    "put", "get", "atomic", "accumulate", "request", "reply", "barrier", "collective"};

/// What a rank waits for. Each says what the wait's subject and detail are, if it has them.
enum class WaitCause {
  kNone,
  kBarrier,       ///< The call's number in its team; the team's key.
  kCollective,    ///< The same.
  kQuiesce,       ///< The same.
  kCompletion,    ///< Of a get, a fetching atomic, a flush or a `Request`: the peer.
  kReply,         ///< The peer.
  kWord,          ///< `wait_until` on a word: a packed `WatchedWord`; the word's index.
  kCondition,     ///< `wait_until` on a condition.
  kBackPressure,  ///< The peer.
  kControl,       ///< An answer from the control service.
  kMutex,         ///< The rank that it lives on; its `mutex_name`.
  kMessage,       ///< A tagged message: the sender or `kAnything`; the opcode or `kAnything`.
  kNonBlocking,   ///< As `kBarrier`, among the non-blocking calls. The operand is a `Collective`.
  kAgreement,     ///< For the agents' log: nothing; the topic. The operand is a `Collective`.
};
inline constexpr std::array<std::string_view, 14> kWaitCauseNames{"none",
                                                                  "barrier",
                                                                  "collective",
                                                                  "quiesce",
                                                                  "completion",
                                                                  "reply",
                                                                  "word",
                                                                  "condition",
                                                                  "back_pressure",
                                                                  "control",
                                                                  "mutex",
                                                                  "message",
                                                                  "non_blocking_collective",
                                                                  "agreement"};
inline constexpr std::uint64_t kAnything = UINT64_MAX;

/// With its rank this tells a mutex from all others: its segment's number, above its index.
constexpr std::uint64_t mutex_name(std::uint64_t segment_number, std::uint64_t index) {
  return segment_number << 32 | static_cast<std::uint32_t>(index);
}

/// What a `wait_until` watches. The value that it compares with is the wait's operand.
struct WatchedWord {
  std::uint64_t segment_number;
  /// A `Compare`.
  std::uint8_t compare;
  bool is_signed;

  [[nodiscard]] constexpr std::uint64_t pack() const {
    return segment_number << 8 | std::uint64_t{compare} << 1 | std::uint64_t{is_signed};
  }
  static constexpr WatchedWord unpack(std::uint64_t bits) {
    return {bits >> 8, static_cast<std::uint8_t>(bits >> 1 & 127), (bits & 1) != 0};
  }
};

/// The calls that all ranks of a team make together.
enum class Collective : std::uint8_t {
  kBarrier,
  kQuiesce,
  kFinish,
  kAllocate,
  kFree,
  kSegmentLimit,
  kDefine,
  kRegister,
  kJoin,
  kFill,
  kSplit,
  kDuplicate,
  kBroadcast,
  kReduce,
  kAllReduce,
  kScan,
  kGather,
  kAllGather,
  kScatter,
  kAllToAll,
  kExpose,
  kWithdraw,
  kGatherv,
  kAllGatherv,
  kScatterv,
  kAllToAllv,
  kAgree,
  kRevoke,
  kShrink,
  kRegrow,
};
inline constexpr std::array<std::string_view, 30> kCollectiveNames{
    "barrier",   "quiesce",       "finish",     "allocate",
    "free",      "segment_limit", "define",     "register_handlers",
    "join",      "fill or reset", "split",      "duplicate",
    "broadcast", "reduce",        "all_reduce", "scan",
    "gather",    "all_gather",    "scatter",    "all_to_all",
    "expose",    "withdraw",      "gatherv",    "all_gatherv",
    "scatterv",  "all_to_allv",   "agree",      "revoke",
    "shrink",    "regrow"};

/// A wait that is over. Times are `monotonic_ns()`.
struct WaitEvent {
  Counter cause;
  Counter subject;
  Counter detail;
  Counter operand;
  /// For the three collective causes, the `Collective`.
  Counter collective;
  Counter began_ns;
  Counter ended_ns;
};

/// Messages are known by a label: a handler's index, or `kOpcodeLabel` plus an opcode.
inline constexpr std::uint64_t kOpcodeLabel = std::uint64_t{1} << 32;

struct LabelName {
  Counter label;
  /// Cut short, ended by a zero, and as the user gave it: it may hold any bytes.
  std::array<char, 56> text;
};

struct MessageEvent {
  Counter time_ns;
  Counter label;
  Counter peer;
  /// 1 if this rank sent it, 0 if it took it in.
  Counter sent;
};

/// A mutex that a rank holds, or waits for if the present wait says so.
struct MutexClaim {
  Counter rank;
  Counter name;
};

/// The job's ranks that are in a team.
struct TeamRecord {
  struct Range {
    Counter first;
    Counter last;
  };

  /// 0 in an unused entry.
  Counter key;
  Counter size;
  /// Ascending. Where the team needs more, these are its first.
  Counter range_count;
  std::array<Range, 14> ranges;
  /// What made the team. Cut short, and ended by a zero.
  std::array<char, 136> name;
};

/// A rank's messages to one peer, and that peer's which it has handled: requests, then replies.
struct PeerCounts {
  std::array<Counter, 2> sent;
  std::array<Counter, 2> handled;
};

/// A rank's connection to one peer on another node.
class PeerConnection {
 public:
  /// In the order of `Connection::State`.
  static constexpr std::array<std::string_view, 5> kStateNames{"connecting", "up", "reconnecting",
                                                               "closed", "idle"};

  void set(Route route, std::size_t state) noexcept {
    bits_.store(static_cast<std::uint8_t>(route) | state << 2, std::memory_order_relaxed);
  }
  /// `kSharedMemory` where there is none.
  [[nodiscard]] Route route() const noexcept {
    return static_cast<Route>(bits_.load(std::memory_order_relaxed) & 3);
  }
  [[nodiscard]] std::size_t state() const noexcept {
    return bits_.load(std::memory_order_relaxed) >> 2;
  }

 private:
  std::atomic<std::uint8_t> bits_{0};
};

/// A rank's connections as a whole. Texts are cut short, and ended by a zero.
struct NetworkStatus {
  std::array<char, 128> devices;
  Counter encrypts;
  Counter reconnections;
  Counter refused_handshakes;
  /// Links that it has closed to keep its limit.
  Counter closed_for_room;

  /// Which blocks of the rank's `PeerConnection`s have any. To read the others would take memory.
  static constexpr std::size_t kPeersInBlock = 4096;
  std::array<std::atomic<bool>, 256> used_blocks;

  /// The peer for which it has needed a link longest: since when, or 0, and where and why.
  Counter stalled_since_ns;
  Counter stalled_peer;
  std::array<char, 160> stall_problem;
};

/// What a rank tells its agent without a system call. Only the rank writes it. Each number is read
/// whole, but two of them may be from different moments. The tables at its end take memory only as
/// they fill.
///
/// A wait that ends while it still spins (a few microseconds) is not timed, since reading the clock
/// would cost more than the wait.
struct alignas(4096) StatusPage {
  static constexpr std::size_t kEvents = 64;
  static constexpr std::size_t kMessageEvents = 4096;

  /// The last waits: number `n` is at `events[n % kEvents]`.
  Counter event_count;
  std::array<WaitEvent, kEvents> events;

  /// Not at the start of the page: a CPU stalls a load whose low 12 address bits match a recent
  /// store's, and the start of a segment is where the hottest words are.
  std::array<std::array<Traffic, kOperationNames.size()>, kRouteNames.size()> traffic;
  Counter messages_handled;
  /// Sends that found no credit or no room, and had to wait.
  Counter back_pressure_stalls;
  Counter sleeps;

  /// This rank's live segments, and its own bytes in them.
  Counter segments;
  Counter segment_bytes;

  /// The index of the handler that runs, or 0.
  Counter handler;

  /// The collective call that this rank entered last: its team's key, its number there, and its
  /// `Collective`.
  Counter entered_team;
  Counter entered_number;
  Counter entered_collective;
  /// The non-blocking one that it started last.
  Counter started_team;
  Counter started_number;

  /// The present wait: a `WaitCause`, what that says, and when it began.
  Counter wait_cause;
  Counter wait_subject;
  Counter wait_detail;
  Counter wait_operand;
  Counter wait_began_ns;
  /// Time in waits that are over, by `WaitCause`.
  std::array<Counter, kWaitCauseNames.size()> waited_ns;

  /// How the process ended, where it could record that: a signal, or its exit code plus 1.
  Counter fatal_signal;
  Counter exit_code_plus_one;
  /// The type and text of an exception that nothing has caught: cut short, and ended by a zero.
  std::array<char, 512> uncaught_exception;

  NetworkStatus network;

  /// From `JoinOptions::describe_call`, for the wait that began then: cut short, and ended by a
  /// zero.
  Counter call_wait_began_ns;
  std::array<char, 248> call;
  /// The same for a thread that keeps polling while no message comes, and when it was last seen to.
  Counter idle_poll_ns;
  std::array<char, 248> idle_poll;

  /// Messages by their handler's index. The last also counts all higher ones.
  std::array<Counter, 512> handled_by;

  /// Of the claims, only as many as fit are listed.
  Counter claim_count;
  std::array<MutexClaim, 16> claims;

  /// Of two names for one label the later holds. Those that do not fit are left out.
  Counter name_count;
  std::array<LabelName, 1024> names;

  /// The live teams other than the world, as far as they fit.
  std::array<TeamRecord, 64> teams;

  /// With FARSIDE_TRACE=messages, the last messages, kept as the waits are.
  Counter message_event_count;
  std::array<MessageEvent, kMessageEvents> message_events;

  Counter& handled_with(std::size_t index) {
    return handled_by[std::min(index, handled_by.size() - 1)];
  }
  Traffic& traffic_of(Route route, Operation operation) {
    return traffic[static_cast<std::size_t>(route)][static_cast<std::size_t>(operation)];
  }
};

}  // namespace farside::telemetry
