#pragma once

#include <functional>
#include <numeric>
#include <vector>

#include "../ranks/fixture.hpp"

namespace farside::conformance {

/// The even ranks downwards and then the odd ones, so that neither hosts nor ranks are in order.
inline std::vector<int> shuffled_ranks() {
  std::vector<int> ranks;
  for (const int parity : {0, 1}) {
    for (int rank = job().size() - 1; rank >= 0; --rank) {
      if (rank % 2 == parity) ranks.push_back(rank);
    }
  }
  return ranks;
}

/// Runs `check` on the world, on all ranks in another order, on the host's team, and on two halves.
inline void on_every_shape(const std::function<void(const Team&)>& check) {
  check(job());
  check(job().host_team());
  for (const Team& team : {job().create_team(shuffled_ranks()), *job().split(job().rank() % 2)}) {
    check(team);
    job().free(team);
  }
}

}  // namespace farside::conformance
