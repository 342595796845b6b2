#pragma once

#include <algorithm>
#include <cstdint>
#include <farside/farside.hpp>
#include <functional>
#include <span>
#include <string_view>

namespace farside::bench {

/// Times work on rank 0. All ranks make its calls together.
class Stopwatch {
 public:
  /// Does the work `count` times, on every rank that has a part in it.
  using Batch = std::function<void(std::int64_t count)>;

  explicit Stopwatch(Job& job) : job_(job), verdict_(job.allocate<std::int64_t>(1)) {}

  /// Nanoseconds for each: the median of five batches, each of at least 20 ms.
  double time(const Batch& batch);

  /// The median of `runs` results of `measure`, which follows a barrier each time.
  double median_of(int runs, const std::function<double()>& measure);

 private:
  Job& job_;
  Segment<std::int64_t> verdict_;
};

double nanoseconds_of(const std::function<void()>& work);

/// Keeps the compiler from merging or dropping the repetitions of inlined work.
template <class T>
void keep(const T& value) {
  asm volatile("" : : "g"(value) : "memory");
}

/// Times `operation(place, turn)` from rank 0 on a segment of the last rank.
template <class T, class Operation>
double time_on_target(Job& job, Stopwatch& stopwatch, std::size_t elements, Operation operation) {
  const Segment<T> segment = job.allocate<T>(elements);
  std::fill(segment.local().begin(), segment.local().end(), T{1});
  const double result = stopwatch.time([&](std::int64_t count) {
    if (job.rank() != 0) return;
    const GlobalPtr<T> place = segment.at(job.size() - 1);
    for (std::int64_t turn = 0; turn < count; ++turn) operation(place, turn);
  });
  job.free(segment);
  return result;
}

/// Unless it says otherwise, rank 0 acts on the job's last rank and the others wait.
struct Benchmark {
  std::string_view name;
  std::string_view description;
  /// What one operation moves.
  std::uint64_t bytes;
  double (*measure)(Job& job, Stopwatch& stopwatch);
};

std::span<const Benchmark> core_benchmarks();
std::span<const Benchmark> array_benchmarks();
std::span<const Benchmark> team_benchmarks();

}  // namespace farside::bench
