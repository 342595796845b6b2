#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace farside::bootstrap {

/// This process's place in its job, according to whatever started it.
struct LaunchInfo {
  int rank = 0;
  int size = 1;
  std::string job;
  /// The agent's socket: the same for all the job's ranks on this host, and no other job's.
  std::string socket;
  /// Who starts the agent. `kLauncher` is `farside run`, which is the agent itself.
  enum class Starter { kAnyRank, kFirstRank, kLauncher } starter = Starter::kAnyRank;
  /// With `kFirstRank`, that rank listens on `socket` already, and it alone has `job` and the rest.
  Fd listener;
  /// `NAME=value` for an agent that this rank starts, on top of the rank's own variables.
  std::vector<std::string> agent_variables;
  std::vector<std::string> agent_flags;
  /// Keeps a port free until that agent listens on it.
  Fd held_port;
};

/// Reads the variables of the innermost launcher. Throws `Error` if they are malformed, or if the
/// job spans hosts and has neither a control service to meet at nor a Slurm step to derive one
/// from.
LaunchInfo read_launch_info();

/// Whether the variables say that a launcher has started this process.
bool has_launcher();

/// `slurm-JOB.STEP` or `mpirun-ID`, for the launch of `size` ranks that this process belongs to.
/// Empty if its launcher gives none.
std::string launch_name(int size);

/// What others may see of a command's first word. One that names no file may be a whole command in
/// quotes, or a variable's setting, with secrets in it: it is cut before its first space or `=`.
std::string public_part_of(std::string_view program);

/// For a job that needs no name to meet by: `program`'s file name and this process's id.
std::string default_job_name(std::string_view program);

}  // namespace farside::bootstrap
