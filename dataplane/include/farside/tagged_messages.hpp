#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <farside/future.hpp>
#include <farside/packet.hpp>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace farside {

/// The 64-bit arguments of a tagged message: `{1, 2, 3}`, or a span, array or vector of them. It
/// borrows them, so make one only as an argument of a call.
class Words : public std::span<const std::uint64_t> {
 public:
  using span::span;
  Words(std::span<const std::uint64_t> values) noexcept : span(values) {}
  Words(std::initializer_list<std::uint64_t> values) noexcept
      : span(values.begin(), values.size()) {}
};

/// Which tagged messages a call looks for. What is left out matches any.
struct Match {
  std::optional<Opcode> opcode = std::nullopt;
  std::optional<int> sender = std::nullopt;
};

/// The calls of `Job` for messages that a rank takes when it chooses to. A message that no call
/// waits for is kept, so it holds up no other. Of those that match, a call finds the oldest, and
/// one thread's messages to one rank arrive in the order sent.
///
/// Kept messages may take up to `JoinOptions::kept_bytes`; one more fails the job.
class TaggedMessages {
 public:
  /// Takes the packets that a wait does not want. It may call Farside.
  using Others = std::function<void(Packet)>;

  /// Sends any number of words and any amount of data. On return both may be reused. It waits while
  /// `rank` is too far behind, but needs only some Farside call there, not a `receive`.
  void send(int rank, Opcode opcode, Words words = {}, std::span<const std::byte> data = {}) const;

  /// Waits for a message that matches. With `others`, every message that came before it is handed
  /// to that, in order, and not kept.
  [[nodiscard]] Packet receive(const Match& match = {}, const Others& others = {}) const;

  /// As `receive`, but empty once `timeout` has passed.
  [[nodiscard]] std::optional<Packet> receive_for(const Match& match, Timeout timeout,
                                                  const Others& others = {}) const;

  /// Looks at what has arrived, without waiting.
  [[nodiscard]] std::optional<Packet> try_receive(const Match& match = {}) const {
    return receive_for(match, {});
  }

  /// Describes the message that `receive` would take, and leaves it. Waits for up to `timeout`.
  [[nodiscard]] std::optional<PacketInfo> probe(const Match& match = {},
                                                Timeout timeout = {}) const;

  /// Gives an opcode a name for this rank's errors, diagnoses and traces.
  void name_opcode(Opcode opcode, std::string_view name) const;

  /// Makes this rank a member of a named group, and returns the members, ascending. The control
  /// service keeps the groups, so this and the three calls below wait for it. Throws for a member.
  std::vector<int> join_group(std::string_view name) const;
  /// Throws unless this rank is a member. A message that was on its way still arrives.
  void leave_group(std::string_view name) const;
  /// Ascending; empty for a name that nobody has joined.
  [[nodiscard]] std::vector<int> group_members(std::string_view name) const;
  /// Sends to each present member, this rank too if it is one, and returns them.
  std::vector<int> send_to_group(std::string_view name, Opcode opcode, Words words = {},
                                 std::span<const std::byte> data = {}) const;

 protected:
  TaggedMessages() = default;
};

}  // namespace farside
#pragma GCC visibility pop
