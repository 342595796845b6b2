#include "stopwatch.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

namespace farside::bench {

double nanoseconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

double Stopwatch::median_of(int runs, const std::function<double()>& measure) {
  std::vector<double> results;
  for (int run = 0; run < runs; ++run) {
    job_.barrier();
    results.push_back(measure());
  }
  job_.barrier();
  std::sort(results.begin(), results.end());
  return results[results.size() / 2];
}

double Stopwatch::time(const Batch& batch) {
  constexpr double kLeastNanoseconds = 20e6;
  std::int64_t count = 1;
  const auto run = [&] { return nanoseconds_of([&] { batch(count); }); };
  // The first use makes connections and touches pages.
  median_of(1, run);
  for (;; count *= 2) {
    verdict_.local()[0] = median_of(1, run) >= kLeastNanoseconds ? 1 : 0;
    job_.barrier();
    if (job_.get(verdict_.at(0)) != 0) break;
  }
  return median_of(5, run) / static_cast<double>(count);
}

}  // namespace farside::bench
