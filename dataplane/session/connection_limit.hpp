#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

namespace farside {

class Session;

/// Keeps a rank's sockets to other ranks under a limit. Sessions take turns to dial, and to make
/// room the settled link that was used longest ago is closed; its session makes another when it
/// needs one.
///
/// At most half are dials, so two ranks that dial all others can still answer each other. A link
/// that has had its turn is closed even if it is busy, so none waits for ever. Sessions that retry
/// have a queue and a share of their own, so peers that are stopped keep nobody from the others.
class ConnectionLimit {
 public:
  /// Also of questions for addresses, which the agent's socket must have room for.
  static constexpr std::size_t kMaxDials = 64;
  /// While so many sessions wait for a first try, the program gives no other one an operation.
  static constexpr std::size_t kMaxWaiting = 64;
  static constexpr std::uint64_t kTurnNs = 200'000'000;

  explicit ConnectionLimit(std::size_t most) : most_(most) {}

  /// `others` counts the sockets of callers that are proving who they are.
  bool may_dial(const Session& session, std::size_t others, std::uint64_t now);
  /// Its `take_turn` is called when there is room.
  void wait(Session& session);
  void serve_waiting(std::size_t others, std::uint64_t now);
  [[nodiscard]] bool has_waiting() const noexcept {
    return !first_tries_.empty() || !retries_.empty();
  }
  [[nodiscard]] bool is_congested() const noexcept { return first_tries_.size() >= kMaxWaiting; }

  /// Whether there is room for a caller, or a link that could make it.
  bool may_accept(std::size_t others, std::uint64_t now);
  /// Closes links, busy ones too, until the limit is kept. False if too few are left for that.
  bool enforce(std::size_t others, std::uint64_t now);

  void note_dial(Session& session);
  void note_link(Session& session);
  void forget(const Session& session);

  /// Whether it has closed a link since the last call.
  bool take_closed() noexcept;

 private:
  bool make_room_to_dial(bool is_retry, std::size_t others, std::uint64_t now);
  [[nodiscard]] bool is_under(std::size_t bound, std::size_t others);
  [[nodiscard]] Session* best_to_close(std::uint64_t now, bool any) const;
  void close(Session& session);

  std::size_t most_;
  /// These may still have sessions that no longer dial, or have no socket.
  std::vector<Session*> dialling_;
  std::vector<Session*> linked_;
  std::deque<Session*> first_tries_;
  std::deque<Session*> retries_;
  bool closed_ = false;
};

}  // namespace farside
