#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace farside {

/// Decides whether a small operation is sent at once, or stays in the open frame so that later ones
/// share its send. It stays when it comes sooner after the last send than that send took, since the
/// cost of sends is then what limits the rate. In a stream of sends that no wait interrupts, it
/// stays while they take a fifth of the time. Times are `monotonic_ns()`.
class Coalescer {
 public:
  /// A frame this full is sent, so that the peer works while the next one fills.
  static constexpr std::size_t kBatchBytes = 32 * 1024;

  [[nodiscard]] bool coalescing() const noexcept { return coalescing_; }

  /// For an operation that comes while not `coalescing()`. True if it should stay.
  bool begin_coalescing(std::uint64_t now) noexcept {
    coalescing_ = now < busy_until_;
    since_ = now;
    return coalescing_;
  }

  void note_send(std::uint64_t began, std::uint64_t ended) noexcept {
    // The bound is for a send that was preempted or made a connection.
    const std::uint64_t cost = std::min<std::uint64_t>(ended - began, 10'000);
    busy_until_ = ended + (++sends_ > kStreamSends ? 4 * cost : cost);
  }

  void note_operation() noexcept { added_since_poll_ = true; }

  /// For an application that polls between its operations: true once it has stopped adding, or
  /// the first has waited several times as long as sending to all `peers` will take.
  bool due_at_poll(std::uint64_t now, std::size_t peers) noexcept {
    const bool due = !added_since_poll_ || now - since_ > 50'000 * peers;
    added_since_poll_ = false;
    return due;
  }

  /// The application waits, perhaps for an answer.
  void note_wait() noexcept {
    sends_ = 0;
    ++round_;
  }
  /// Whether nothing has been sent to a peer since the last wait, as in an exchange of halos. Its
  /// operation then has nothing to share a send with. `seen` is the peer's own, and starts at 0.
  bool is_first(std::uint64_t& seen) const noexcept {
    return std::exchange(seen, round_) != round_;
  }

  /// All open frames are being sent.
  void reset() noexcept {
    coalescing_ = false;
    busy_until_ = 0;
  }

 private:
  static constexpr std::uint64_t kStreamSends = 8;

  std::uint64_t round_ = 1;
  std::uint64_t sends_ = 0;
  bool coalescing_ = false;
  bool added_since_poll_ = false;
  std::uint64_t since_ = 0;
  std::uint64_t busy_until_ = 0;
};

}  // namespace farside
