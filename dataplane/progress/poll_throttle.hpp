#pragma once

#include <cstdint>

namespace farside {

/// Says when a waiting rank should leave its requests alone for a microsecond or two. A receiver
/// that has caught up with a flood keeps taking the cache lines that the sender is about to write,
/// which halves the rate. Only a long one-way stream counts, since nobody waits for its next
/// message.
class PollThrottle {
 public:
  /// After a poll that ran `handled` requests. `sent` counts all messages that this rank has sent.
  void note_poll(int handled, bool caught_up, std::uint64_t sent) noexcept {
    streamed_ = sent == sent_ ? streamed_ + handled : 0;
    sent_ = sent;
    if (caught_up && handled > 1 && streamed_ > kLongStream) rounds_left_ = kRounds;
  }

  /// For each round of a wait that still spins.
  bool skips_poll() noexcept { return rounds_left_ != 0 && --rounds_left_ != 0; }

 private:
  static constexpr std::uint64_t kLongStream = 1024;
  static constexpr int kRounds = 100;

  std::uint64_t streamed_ = 0;
  std::uint64_t sent_ = 0;
  int rounds_left_ = 0;
};

}  // namespace farside
