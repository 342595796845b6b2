#pragma once

#include <span>
#include <vector>

#include "farside/v1/admin.pb.h"

// How a large job is told in little space: ranks that do the same have one `v1::RankState`.
namespace farside::services {

/// A job of up to this many ranks is reported rank by rank.
inline constexpr int kMaxListedRanks = 1024;

/// Merges the states of one host's ranks, but for those in `detailed`, if the job is larger. Past
/// the host's share of 65,536 groups for the job, the least telling become one that is `mixed`.
/// Only those in `detailed` keep their counts of messages.
std::vector<v1::RankState> group_alike(std::vector<v1::RankState> ranks, int job_size,
                                       const v1::RankRange* detailed = nullptr);

/// Calls `visit(rank)` for each rank that `state` stands for.
template <class Visit>
void for_each_rank(const v1::RankState& state, const Visit& visit) {
  if (state.alike().empty()) return visit(state.rank());
  for (const v1::RankRange& range : state.alike()) {
    for (int rank = range.first(); rank <= range.last(); ++rank) visit(rank);
  }
}

/// A row for each kind of wait and each other activity, the most ranks first.
std::vector<v1::RankGroup> summarize(std::span<const v1::RankState> states);

}  // namespace farside::services
