#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace farside {

/// Lets processes that can already talk to each other, as through MPI, form a job with no launcher
/// and no setting. Rank 0's `FARSIDE_JOB` and `FARSIDE_CONTROL` count for all; without the latter,
/// the agent of its host embeds the control service.
struct Bootstrap {
  int rank = 0;
  /// For each rank, any number that is equal exactly for the ranks of one host.
  std::vector<int> hosts;
  /// Collective: gives every rank `root`'s bytes, of which all know the number. Only `join` calls
  /// it.
  std::function<void(std::span<std::byte> data, int root)> broadcast;
};

}  // namespace farside
