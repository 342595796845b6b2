#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <farside/detail/counter.hpp>
#include <optional>

namespace farside::telemetry {

/// Times are `monotonic_ns()`.
struct TraceEvent {
  enum class Kind : std::uint64_t {
    kWait,    ///< `what` is a `WaitCause`, and the rest as in `WaitEvent`.
    kSend,    ///< `what` is a label, `subject` the peer. `detail` counts the messages of those two.
    kHandle,  ///< The same at the receiver.
    kAccess,  ///< `what` is an `Operation`, `subject` the peer, and `detail` the bytes.
  };

  Kind kind;
  std::uint64_t began_ns;
  std::uint64_t what;
  std::uint64_t subject;
  std::uint64_t detail;
  std::uint64_t operand = 0;
  std::uint64_t collective = 0;
  std::uint64_t ended_ns = 0;
};

/// A rank's latest events, in memory that its agent reads. Any thread may add one, and none waits:
/// an event that the agent has not read in time is overwritten. Zeroed memory is an empty ring.
class alignas(4096) TraceRing {
 public:
  static constexpr std::uint64_t kEvents = 16'384;

  void add(const TraceEvent& event) noexcept {
    const std::uint64_t number = count_.add_concurrently(1);
    Slot& slot = slots_[number % kEvents];
    slot.number_plus_one.store(0, std::memory_order_relaxed);
    const auto words = std::bit_cast<Words>(event);
    // Each release pairs with an acquire in `read`, which then sees the 0 above or a later number.
    for (std::size_t at = 0; at < words.size(); ++at) {
      slot.words[at].store(words[at], std::memory_order_release);
    }
    slot.number_plus_one.store(number + 1, std::memory_order_release);
  }

  /// How many have been begun.
  [[nodiscard]] std::uint64_t count() const noexcept { return count_.get(); }

  /// Empty while it is being written, and once it has been overwritten.
  [[nodiscard]] std::optional<TraceEvent> read(std::uint64_t number) const noexcept {
    const Slot& slot = slots_[number % kEvents];
    if (slot.number_plus_one.load(std::memory_order_acquire) != number + 1) return std::nullopt;
    Words words{};
    for (std::size_t at = 0; at < words.size(); ++at) {
      words[at] = slot.words[at].load(std::memory_order_acquire);
    }
    if (slot.number_plus_one.load(std::memory_order_relaxed) != number + 1) return std::nullopt;
    return std::bit_cast<TraceEvent>(words);
  }

 private:
  using Words = std::array<std::uint64_t, sizeof(TraceEvent) / sizeof(std::uint64_t)>;
  struct Slot {
    std::atomic<std::uint64_t> number_plus_one;
    std::array<std::atomic<std::uint64_t>, std::tuple_size_v<Words>> words;
  };

  detail::Counter count_;
  std::array<Slot, kEvents> slots_;
};

}  // namespace farside::telemetry
