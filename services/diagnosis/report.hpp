#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/time.hpp"
#include "farside/v1/rank.pb.h"

// Where the ranks' time has gone, and who talks to whom.
namespace farside::services {

/// How many ranks `state` stands for.
int count_ranks_in(const v1::RankState& state);
Duration all_waits_of(const v1::RankState& state);
v1::Traffic all_traffic_of(const v1::RankState& state);

/// What is kept of one host's ranks when their job has ended, as `v1::JobRecord` has it.
std::vector<v1::RankState> totals_of(std::vector<v1::RankState> ranks, int job_size);

/// Two tables with a line between them. Empty if no rank has started.
std::vector<std::string> describe_totals(std::span<const v1::RankState> ranks);

}  // namespace farside::services
