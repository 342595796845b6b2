#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "farside/v1/job.pb.h"

namespace farside::services {

/// Of a job that this process starts or serves.
v1::Origin origin_of(const std::string& program);

/// The program and arguments of a running process. Empty if they cannot be read.
std::vector<std::string> command_line_of(pid_t pid);

}  // namespace farside::services
