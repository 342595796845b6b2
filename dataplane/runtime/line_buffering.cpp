// Launchers take a rank's output through a pipe, for which stdio would keep whole lines in its
// buffer. Those are lost if the rank crashes or is killed.

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "bootstrap/launch_info.hpp"

namespace farside {
namespace {

/// Before main(), so that it covers the lines before `join()`, and a program's own setvbuf holds.
[[gnu::constructor]] void buffer_output_by_line() {
  struct stat output {};
  if (bootstrap::has_launcher() && fstat(STDOUT_FILENO, &output) == 0 &&
      (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode))) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
  }
}

}  // namespace
}  // namespace farside
