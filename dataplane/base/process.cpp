#include "base/process.hpp"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "base/exit_delay.hpp"

namespace farside {

void flush_and_quit(int code) {
  ExitDelay::wait();
  std::cout.flush();
  std::clog.flush();
  // On its own first: flushing all streams blocks behind a thread that waits to read one.
  std::fflush(stdout);
  std::fflush(nullptr);
  std::_Exit(code);
}

int open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
}

rlimit raise_file_limit() {
  rlimit old{};
  getrlimit(RLIMIT_NOFILE, &old);
  const rlimit raised{old.rlim_max, old.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return old;
}

}  // namespace farside
