#pragma once

#include <array>
#include <cstdint>
#include <farside/detail/element_type.hpp>
#include <farside/error.hpp>
#include <farside/patch.hpp>
#include <string>
#include <tuple>
#include <variant>

// What a rank and its agent say to each other. A rank's life is:
//
//   Hello -> Welcome (or Refused), any Exchange, ControlBarrier, Group, Expose, Withdraw and Vote,
//   Finish -> Finished.
//
// `Ended` can come at any time after `Hello`. A rank whose socket closes before it has sent
// `Finish`, `Exit` or `Fail` has died.
namespace farside::bootstrap {

/// Changes whenever a message, `HostSharedState` or a layout in the arena does.
inline constexpr std::uint32_t kProtocolVersion = 8;

inline constexpr int kMaxJobSize = 1 << 20;
inline constexpr int kMaxRanksPerHost = 4096;
inline constexpr int kMaxSurvivingHosts = 4096;
inline constexpr std::size_t kMaxNameBytes = 253;
/// Of one rank, at one time.
inline constexpr std::size_t kMaxExposures = 256;
inline constexpr std::size_t kMaxContributionBytes = 32 * 1024;

/// Rank to agent. It keeps its number and its first two fields in every version, and `Refused`
/// never changes, so that a mismatch can always be explained.
struct Hello {
  std::uint32_t protocol = kProtocolVersion;
  std::string library_version;
  std::int32_t rank = 0;
  std::int32_t size = 0;
  /// Data-plane settings, as text for people, that must be equal on all ranks.
  std::string settings;
  /// As in `JoinOptions`.
  bool survive = false;

  auto fields() { return std::tie(protocol, library_version, rank, size, settings, survive); }
};

/// Agent to rank: `join()` throws this.
struct Refused {
  ErrorCode code = ErrorCode::kSystem;
  std::string message;
  /// Whether a launcher has printed it.
  bool reported = false;

  auto fields() { return std::tie(code, message, reported); }
};

/// Agent to rank, once every rank of the job has joined. Carries two descriptors: `HostSharedState`
/// (see host_shared_state.hpp) and the arena, an empty memfd that the host's ranks share and grow.
struct Welcome {
  std::string job;
  std::uint64_t attempt = 0;
  /// The local IP address that routes to the control service. Ranks listen on it.
  std::string address;
  /// How long the agents take to find that a host is lost; 0 in a job on one host.
  std::int64_t host_timeout_ms = 0;

  /// How long a rank tries to connect to another.
  std::int64_t join_timeout_ms = 0;
  /// For a replacement, the epoch in which the host before it was given up; else 0.
  std::uint64_t replaces = 0;

  auto fields() {
    return std::tie(job, attempt, address, host_timeout_ms, join_timeout_ms, replaces);
  }
};

/// Rank to agent: its address, for the one exchange of all ranks through the control service.
struct Exchange {
  /// Whether ranks get only rank 0's entry now, and ask for the others with `Locate`.
  bool on_need = false;
  std::string contribution;

  auto fields() { return std::tie(on_need, contribution); }
};

/// Agent to rank. Carries one descriptor (see gathered.hpp): an entry for each rank of the job, or
/// rank 0's alone.
struct Exchanged {
  static auto fields() { return std::tie(); }
};

/// Rank to agent: arrive at a named barrier of all the job's ranks in the control service.
struct ControlBarrier {
  /// Chosen by the rank, and echoed in the answer.
  std::uint64_t call = 0;
  std::string name;
  std::int64_t timeout_ms = 0;

  auto fields() { return std::tie(call, name, timeout_ms); }
};

/// Agent to rank. `code` and `message` count only when `passed` is false.
struct ControlBarrierDone {
  std::uint64_t call = 0;
  bool passed = false;
  ErrorCode code = ErrorCode::kTimeout;
  std::string message;

  auto fields() { return std::tie(call, passed, code, message); }
};

/// Rank to agent: it has passed the last `quiesce()`, and may now leave without blame.
struct Finish {
  static auto fields() { return std::tie(); }
};

/// Agent to rank: every rank of this host has finished, and the control service has been told or
/// cannot be reached.
struct Finished {
  static auto fields() { return std::tie(); }
};

/// Rank to agent: end the whole job in good order. The rank leaves when `Ended` comes back.
struct Exit {
  std::int32_t code = 0;

  auto fields() { return std::tie(code); }
};

/// Rank to agent: end the whole job as this rank's failure. The agent prints the cause; the rank
/// does not. The rank leaves when `Ended` comes back.
struct Fail {
  /// Without the rank, host and pid, which the agent adds.
  std::string cause;
  std::int32_t exit_code = 1;

  auto fields() { return std::tie(cause, exit_code); }
};

/// Agent to rank: the job is over, and the rank must leave.
struct Ended {
  /// True for `exit(code)`, false for a failure.
  bool orderly = false;
  std::int32_t exit_code = 1;
  /// The rank that ended the job, or `Error::kNoRank`.
  std::int32_t rank = Error::kNoRank;
  std::string message;

  auto fields() { return std::tie(orderly, exit_code, rank, message); }
};

/// Rank to agent: change or read a named group, whose members the control service keeps.
struct Group {
  enum class Action : std::uint8_t { kJoin, kLeave, kList };

  /// Chosen by the rank, and echoed in the answer.
  std::uint64_t call = 0;
  Action action = Action::kList;
  std::string name;

  auto fields() { return std::tie(call, action, name); }
};

/// Agent to rank. When `ok`, it carries one descriptor (see `read_members` in gathered.hpp): the
/// group's members after the action. Otherwise `code` and `message` say why not; joining twice, or
/// leaving a group that the rank is not in, is `kMisuse`.
struct GroupDone {
  std::uint64_t call = 0;
  bool ok = false;
  ErrorCode code = ErrorCode::kMisuse;
  std::string message;

  auto fields() { return std::tie(call, ok, code, message); }
};

/// Rank to agent: guests can reach this rank's part of something. The control service lists it once
/// it has the parts of all `members`.
struct Expose {
  /// An array's extent in one dimension, and this rank's share of it.
  struct Extent {
    std::int64_t whole, lower, upper;
  };

  /// Empty for the job's tagged messages.
  std::string name;
  /// These three are random, and the same on all members.
  std::uint64_t handle = 0;
  std::uint64_t read_key = 0;
  std::uint64_t write_key = 0;
  std::int32_t members = 0;
  bool writable = false;
  /// Where the rank serves guests.
  std::string host;
  std::int32_t port = 0;
  std::array<std::byte, 32> reader_secret{};
  std::array<std::byte, 32> writer_secret{};

  detail::Element element;
  /// As `NpyDescr` writes it, or empty.
  std::string descr;
  std::uint64_t bytes = 0;
  /// 0 for a segment.
  std::uint32_t dimensions = 0;
  std::array<Extent, kMaxArrayDimensions> extents{};
  std::uint32_t opcode_count = 0;
  std::array<std::uint32_t, 64> opcodes{};

  auto fields() {
    return std::tie(name, handle, read_key, write_key, members, writable, host, port, reader_secret,
                    writer_secret, element, descr, bytes, dimensions, extents, opcode_count,
                    opcodes);
  }
};

/// Agent to rank: the control service has an `Expose`, unless `refusal` says why not.
struct ExposeDone {
  std::uint64_t handle = 0;
  std::string refusal;
  ErrorCode code = ErrorCode::kInvalidArgument;

  auto fields() { return std::tie(handle, refusal, code); }
};

/// Rank to agent: undoes an `Expose`. It has no answer.
struct Withdraw {
  std::uint64_t handle = 0;

  auto fields() { return std::tie(handle); }
};

/// Rank to agent: something that the user should know, though the job goes on. Of those that begin
/// with one word, the agent prints only the first.
struct Warn {
  std::string text;

  auto fields() { return std::tie(text); }
};

// The rest are for jobs that survive the loss of hosts. Their agents keep one log of changes, whose
// entries are numbered by epochs, and tell their ranks of each in that order.

/// The topic of the agreements of all living ranks. That of a team's is its key.
inline constexpr std::uint64_t kAllLiving = 0;

/// Rank to agent: its part in an agreement. The fields are those of `farside.v1.Vote`.
struct Vote {
  enum class Purpose : std::uint8_t { kOther, kShrink, kRegrow };

  std::uint64_t topic = kAllLiving;
  std::string hosts;
  /// How many of this host's ranks take part. With 0 it takes the host's vote back.
  std::int32_t voters = 0;
  Purpose purpose = Purpose::kOther;
  std::string terms;
  std::string detail;
  bool consent = true;

  auto fields() { return std::tie(topic, hosts, voters, purpose, terms, detail, consent); }
};

/// Agent to the ranks that have voted.
struct Decided {
  std::uint64_t epoch = 0;
  std::uint64_t topic = kAllLiving;
  std::string detail;
  bool mismatch = false;
  bool consent = true;

  auto fields() { return std::tie(epoch, topic, detail, mismatch, consent); }
};

/// Rank to agent, without an epoch, and then agent to rank.
struct Revoke {
  std::uint64_t team = 0;
  std::uint64_t epoch = 0;

  auto fields() { return std::tie(team, epoch); }
};

/// Agent to rank.
struct HostLost {
  std::uint64_t epoch = 0;
  std::int32_t host = 0;
  /// Such as `host 1 (node7, ranks 4-7) is lost: ...`.
  std::string message;

  auto fields() { return std::tie(epoch, host, message); }
};

/// Agent to rank, ahead of the `Decided` of a `kRegrow`. Carries one descriptor (see gathered.hpp):
/// what each of the host's ranks has given to the exchange of addresses.
struct HostAdmitted {
  std::uint64_t epoch = 0;
  std::int32_t host = 0;

  auto fields() { return std::tie(epoch, host); }
};

/// Agent to rank: so many replacements wait to be admitted.
struct HostsWaiting {
  std::int32_t count = 0;

  auto fields() { return std::tie(count); }
};

/// Rank to agent: it has given up connecting to `rank`, so one of their hosts has to go.
struct Unreachable {
  std::int32_t rank = 0;
  std::string cause;

  auto fields() { return std::tie(rank, cause); }
};

/// Rank to agent, without an entry, and then agent to rank: what `rank` has given to the exchange.
struct Locate {
  std::int32_t rank = 0;
  std::string entry;

  auto fields() { return std::tie(rank, entry); }
};

/// A message's position here is its number on the socket: add new ones at the end.
using Message = std::variant<Hello, Refused, Welcome, Exchange, Exchanged, ControlBarrier,
                             ControlBarrierDone, Finish, Finished, Exit, Fail, Ended, Group,
                             GroupDone, Expose, ExposeDone, Withdraw, Warn, Vote, Decided, Revoke,
                             HostLost, HostAdmitted, HostsWaiting, Unreachable, Locate>;

}  // namespace farside::bootstrap
