#pragma once

#include <optional>
#include <string>
#include <vector>

#include "slurm/slurm_step.hpp"

namespace farside::services {

/// This user's running Slurm steps, or the one that `job` names if it reads `slurm-JOB.STEP`. None
/// on a host that has no Slurm configuration, unless `job` is such a name.
std::vector<SlurmStep> running_steps(const std::optional<std::string>& job);

}  // namespace farside::services
