#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#pragma GCC visibility push(default)
namespace farside {

struct BarrierOptions {
  /// All ranks that give an id must give the same one. A rank that gives none matches any.
  std::optional<std::uint32_t> id;
  /// Makes the barrier end in a mismatch on every rank.
  bool force_mismatch = false;
  /// Whether to `flush()` first, so that earlier writes are visible once the barrier is passed.
  bool flush = true;
};

/// The same on every rank.
struct BarrierResult {
  bool mismatch = false;
  /// The id that the ranks agreed on, if any gave one.
  std::optional<std::uint32_t> id;
};

/// The calls of `Job` that all ranks make together. One thread of a rank at a time may be in a
/// collective call. Where ranks enter different ones, each throws an error that names two of them.
class Barriers {
 public:
  /// On return all ranks have arrived, and all writes made before it are visible. It runs handlers,
  /// and may run one for a request that a faster rank has sent after it.
  void barrier() const;

  /// The first half of a barrier. It does not wait for other ranks to arrive, and the barrier goes
  /// on while this rank computes. No other collective call may come before the second half.
  void barrier_notify(const BarrierOptions& options = {}) const;

  /// The second half: waits until all ranks have notified.
  BarrierResult barrier_wait() const;

  /// As `barrier_wait` if all ranks have notified. Otherwise runs handlers once and is empty.
  [[nodiscard]] std::optional<BarrierResult> barrier_try() const;

  /// As `barrier()`, and every request sent before it, and its reply, has been handled. It runs no
  /// handler for a request sent after it.
  void quiesce() const;

  /// Waits in the control service until every rank has called this with the same name, and runs
  /// handlers meanwhile. It flushes nothing. After `timeout` it throws an error with the code
  /// `kTimeout` that lists the missing ranks.
  void control_barrier(std::string_view name, std::chrono::milliseconds timeout) const;

 protected:
  Barriers() = default;
};

}  // namespace farside
#pragma GCC visibility pop
