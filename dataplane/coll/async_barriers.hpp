#pragma once

#include <algorithm>
#include <vector>

#include "coll/collectives.hpp"

namespace farside {

/// The non-blocking barriers that are under way on all of this rank's teams. Each is one round of
/// its team's `async_barrier()`, which it enters once the round before is over. All of this needs
/// the engine's lock.
class AsyncBarriers {
 public:
  struct Barrier {
    /// Its `Request`'s number, and its number among its team's non-blocking calls.
    std::uint64_t request;
    std::uint64_t call;
    Collectives* team;
    std::uint64_t round;
  };

  void add(std::uint64_t request, std::uint64_t call, Collectives& team) {
    under_way_.push_back({request, call, &team, team.count_async_barrier()});
  }

  /// True if one has completed.
  bool advance() {
    return std::erase_if(under_way_, [](const Barrier& barrier) {
             DisseminationBarrier& rounds = barrier.team->async_barrier();
             if (rounds.number() + 1 == barrier.round && rounds.result()) rounds.arrive(0);
             return rounds.number() > barrier.round ||
                    (rounds.number() == barrier.round && rounds.result());
           }) != 0;
  }

  /// Gives up the team's barriers, and returns their requests.
  std::vector<std::uint64_t> drop(std::uint64_t team) {
    std::vector<std::uint64_t> requests;
    std::erase_if(under_way_, [&](const Barrier& barrier) {
      if (barrier.team->key() == team) requests.push_back(barrier.request);
      return barrier.team->key() == team;
    });
    return requests;
  }

  /// The oldest first.
  [[nodiscard]] const std::vector<Barrier>& under_way() const noexcept { return under_way_; }

  /// Null unless it is under way.
  [[nodiscard]] const Barrier* find(std::uint64_t request) const noexcept {
    const auto found = std::ranges::lower_bound(under_way_, request, {}, &Barrier::request);
    return found != under_way_.end() && found->request == request ? &*found : nullptr;
  }

 private:
  std::vector<Barrier> under_way_;
};

}  // namespace farside
