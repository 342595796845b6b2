#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "common/time.hpp"
#include "control/stream.hpp"

namespace farside::services {

/// Barriers between plain gRPC clients, each of which waits in a call of its own.
class ClientBarriers {
 public:
  static constexpr std::size_t kMaxWaiters = 65536;

  /// Closes `call` when the barrier passes or fails. Throws `Error` for a bad request, and then
  /// the barrier is as it was. Returns when this caller's timeout runs out.
  TimePoint arrive(Call& call, const v1::BarrierRequest& request, TimePoint now);

  /// The caller has gone, and no longer counts as arrived.
  void withdraw(Call& call);

  /// Returns the next deadline.
  TimePoint expire(TimePoint now);

  [[nodiscard]] std::size_t waiters() const { return places_.size(); }

 private:
  /// The job's name and the barrier's.
  using Key = std::pair<std::string, std::string>;
  struct Waiter {
    Call* call;
    TimePoint deadline;
  };
  struct Open {
    int size;
    std::map<int, Waiter> waiters;
  };
  using Barriers = std::map<Key, Open>;

  Barriers::iterator release(Barriers::iterator barrier, const absl::Status& status);

  Barriers open_;
  std::unordered_map<Call*, std::pair<Barriers::iterator, int>> places_;
};

}  // namespace farside::services
