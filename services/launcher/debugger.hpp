#pragma once

#include <sys/types.h>

namespace farside::services {

/// Whether this process, or one that descends from it, is gdb, lldb or a variant of them.
bool runs_debugger(pid_t pid);

}  // namespace farside::services
