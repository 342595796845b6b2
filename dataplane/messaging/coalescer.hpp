#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace farside {

/// Decides whether a small operation leaves at once or waits for company. It waits when it comes
/// sooner after the last send than that send took, which is when the wire has become the limit.
/// Times are `monotonic_ns()`.
class Coalescer {
 public:
  /// A frame this full leaves, so that the peer works while the next one fills.
  static constexpr std::size_t kBatchBytes = 32 * 1024;

  [[nodiscard]] bool gathering() const noexcept { return gathering_; }

  /// For an operation that comes while not `gathering()`. True if it should wait.
  bool begin_gathering(std::uint64_t now) noexcept {
    gathering_ = now < busy_until_;
    since_ = now;
    return gathering_;
  }

  void note_send(std::uint64_t began, std::uint64_t ended) noexcept {
    // A send that was preempted or made a connection says nothing about the wire.
    busy_until_ = ended + std::min<std::uint64_t>(ended - began, 10'000);
  }

  void note_operation() noexcept { added_since_poll_ = true; }

  /// For an application that polls between its operations: true once it has stopped adding, or
  /// the first has waited several times as long as sending to all `peers` will take.
  bool due_at_poll(std::uint64_t now, std::size_t peers) noexcept {
    const bool due = !added_since_poll_ || now - since_ > 50'000 * peers;
    added_since_poll_ = false;
    return due;
  }

  /// Everything gathered has left.
  void reset() noexcept {
    gathering_ = false;
    busy_until_ = 0;
  }

 private:
  bool gathering_ = false;
  bool added_since_poll_ = false;
  std::uint64_t since_ = 0;
  std::uint64_t busy_until_ = 0;
};

}  // namespace farside
