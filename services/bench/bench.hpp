#pragma once

#include <string>
#include <vector>

namespace farside::bench {

struct Options {
  bool json = false;
  /// Some of `names()`; all of them if empty.
  std::vector<std::string> only;
};

std::vector<std::string> names();

/// Joins the job and measures. Rank 0 prints. Returns the exit code.
int run_rank(const Options& options);

}  // namespace farside::bench
