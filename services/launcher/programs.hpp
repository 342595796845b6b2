#pragma once

#include <string>
#include <vector>

namespace farside::services {

/// A program with its arguments, and how many of a host's ranks run it.
struct Program {
  int ranks = 1;
  std::vector<std::string> command;
};

/// Cuts `./a 1 : -n 2 -- ./b` into its programs; `ranks` are the first one's. A colon that no `-n`
/// follows is an argument like any other. Throws `Error`.
std::vector<Program> split_programs(int ranks, const std::vector<std::string>& words);

}  // namespace farside::services
