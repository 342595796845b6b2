#pragma once

#include <farside/bootstrap.hpp>

#include "host/placement.hpp"

namespace farside::host {

/// Collective: the ranks agree on the job's name, its control service and that one's key, through
/// the caller's broadcast. What fails on one rank throws `Error` on all.
Placement agree_on_placement(const Bootstrap& bootstrap);

}  // namespace farside::host
