#pragma once

#include <farside/bootstrap.hpp>

#include "bootstrap/launch_info.hpp"

namespace farside::bootstrap {

/// Collective: the ranks agree on the job's name, its control service and that one's key, through
/// the caller's broadcast. What fails on one rank throws `Error` on all.
LaunchInfo agree_on_launch_info(const Bootstrap& bootstrap);

}  // namespace farside::bootstrap
