#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "farside/v1/job.pb.h"

namespace farside::services {

using RankRanges = google::protobuf::RepeatedPtrField<v1::RankRange>;

RankRanges to_ranges(std::span<const int> sorted_ranks);

/// Throws `Error` unless the ranges ascend, do not overlap and lie in a job of `size` ranks.
std::vector<int> from_ranges(const RankRanges& ranges, int size);

/// `rank 3` or `ranks 0-2,4`. A very long list is cut short, and says how many there are.
std::string name_ranks(std::span<const int> sorted_ranks);

/// Reads `7` or `256-511`. Throws `Error`.
v1::RankRange parse_rank_range(std::string_view text);

std::string describe_barrier_timeout(std::string_view name, std::span<const int> missing);

/// Throws `Error` unless a job may have `size` ranks and `rank` is one of them.
void check_rank(int rank, int size);

}  // namespace farside::services
