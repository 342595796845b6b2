#pragma once

#include <string>
#include <vector>

#include "farside/v1/membership.pb.h"

// The state that a surviving job's agents replicate.
namespace farside::services {

/// The hosts that have not been given up, the longest in the job first.
std::vector<int> living_hosts(const v1::Membership& membership);

/// Such as `host 1 (node7, ranks 4-7)`.
std::string describe_member(const v1::Member& member);

/// Makes the next epoch. Every agent gets the same result.
void apply(const v1::Change& change, v1::Membership& membership);

}  // namespace farside::services
