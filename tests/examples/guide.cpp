// Runs the samples of docs/programming.md.

#include <array>
#include <cstdio>
#include <farside/farside.hpp>
#include <mutex>
#include <string>
#include <vector>

int main() {
  farside::Job job = farside::join();
  const int next = (job.rank() + 1) % job.size();
  const int previous = (job.rank() + job.size() - 1) % job.size();
  int checks = 0;
  const auto check = [&](bool holds, int line = __builtin_LINE()) {
    ++checks;
    if (holds) return;
    std::fprintf(stderr, "the check in line %d of the guide fails\n", line);
    job.exit(1);
  };
#include "guide_samples.inc"
  std::printf("passed %d checks\n", checks);
  job.finish();
}
