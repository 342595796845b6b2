#pragma once

#include <cstdint>
#include <farside/core/status.hpp>
#include <farside/detail/team_handle.hpp>
#include <farside/request.hpp>
#include <optional>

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

namespace core {
/// `team` is a team's `key()`. `Barriers` says what they promise.
Status barrier(std::uint64_t team);
Status barrier_notify(std::uint64_t team, const BarrierOptions& options);
Status barrier_wait(std::uint64_t team, BarrierResult& result);
Status barrier_try(std::uint64_t team, std::optional<BarrierResult>& result);
Started start_barrier(std::uint64_t team);
}  // namespace core

/// The calls of `Team` that synchronise its members. One thread of a rank at a time may be in a
/// collective call of one team. Where ranks enter different ones, each throws an error that names
/// two of them.
class Barriers : public detail::TeamHandle {
 public:
  /// On return all ranks have arrived, and all writes made before it are visible. It runs handlers,
  /// and may run one for a request that a faster rank has sent after it.
  void barrier() const { core::barrier(key_).or_throw(); }

  /// The first half of a barrier. It does not wait for other ranks to arrive, and the barrier goes
  /// on while this rank computes. The team's next collective call must be the second half.
  void barrier_notify(const BarrierOptions& options = {}) const {
    core::barrier_notify(key_, options).or_throw();
  }

  /// The second half: waits until all ranks have notified.
  BarrierResult barrier_wait() const {
    BarrierResult result;
    core::barrier_wait(key_, result).or_throw();
    return result;
  }

  /// As `barrier_wait` if all ranks have notified. Otherwise runs handlers once and is empty.
  [[nodiscard]] std::optional<BarrierResult> barrier_try() const {
    std::optional<BarrierResult> result;
    core::barrier_try(key_, result).or_throw();
    return result;
  }

  /// Completes when all members have started it, and flushes nothing. It is a non-blocking
  /// collective, as `broadcast_async` is: many may be under way, beside any other call.
  Request barrier_async() const { return core::start_barrier(key_).or_throw(); }

  /// As `barrier()`, and every request that members sent each other before it, and its reply, has
  /// been handled. It runs no handler for a request that they send after it.
  void quiesce() const;

 protected:
  Barriers() = default;
};

}  // namespace farside
#pragma GCC visibility pop
