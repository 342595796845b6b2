#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/time.hpp"
#include "farside/v1/rank.pb.h"

namespace farside::services {

/// Explains in a few lines who waits for what, and who keeps them waiting. `states` has every rank
/// of a job once, alone or in a group. With a `focus` it explains only those ranks, and all of
/// them.
std::vector<std::string> diagnose(std::span<const v1::RankState> states,
                                  const std::optional<v1::RankRange>& focus = std::nullopt);

/// A rank that is stopped or in a handler holds others up, whatever call it is in.
bool only_waits(const v1::RankState& rank);

/// Whether each of `ranks` has been in one wait for at least `time`.
bool all_have_waited(std::span<const v1::RankState> ranks, Duration time);

/// Such as `computing`, `stopped by a signal` or `waiting in barrier 3`.
std::string describe_activity(const v1::RankState& rank);

}  // namespace farside::services
