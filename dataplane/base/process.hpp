#pragma once

#include <sys/resource.h>

namespace farside {

/// Flushes the process's output and ends it, without running exit handlers or destructors, whose
/// objects other threads may be using.
[[noreturn]] void flush_and_quit(int code);

/// The soft limit on this process's open files.
int open_file_limit();

/// Raises the soft limit on open files to the hard one. Returns the limits as they were.
rlimit raise_file_limit();

}  // namespace farside
