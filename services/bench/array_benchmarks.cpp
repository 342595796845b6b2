#include <array>
#include <vector>

#include "stopwatch.hpp"

namespace farside::bench {
namespace {

constexpr std::uint64_t kRow = 512;

constexpr std::uint64_t patch_bytes(std::uint64_t side) { return side * side * sizeof(double); }

template <std::uint64_t Side>
double accumulate_patch(Job& job, Stopwatch& stopwatch) {
  const std::vector<double> source(Side * Side, 1);
  return time_on_target<double>(
      job, stopwatch, kRow * kRow, [&](auto place, std::int64_t /*turn*/) {
        job.accumulate(place, source, Strided{{Side, kRow, Side}, {Side, 1, 1}});
        job.flush(place.rank());
      });
}

template <std::uint64_t Side>
double get_patch(Job& job, Stopwatch& stopwatch) {
  std::vector<double> result(Side * Side);
  return time_on_target<double>(job, stopwatch, kRow * kRow,
                                [&](auto place, std::int64_t /*turn*/) {
                                  job.get(place, result, Strided{{Side, kRow, Side}, {Side, 1, 1}});
                                });
}

/// The stopwatch's barrier after a batch is outside its time, so the batch flushes.
double accumulate_small(Job& job, Stopwatch& stopwatch) {
  const auto segment = job.allocate<double>(3000);
  const std::array<double, 3> source{1, 2, 3};
  const double result = stopwatch.time([&](std::int64_t count) {
    if (job.rank() != 0) return;
    for (std::int64_t turn = 0; turn < count; ++turn) {
      job.accumulate(segment.at(job.size() - 1, turn % 1000 * 3), source);
    }
    job.flush();
  });
  job.free(segment);
  return result;
}

template <bool Contended>
double lock_unlock(Job& job, Stopwatch& stopwatch) {
  const Mutexes mutexes = job.allocate_mutexes(1);
  const Mutex mutex = mutexes.at(job.size() - 1);
  const double result = stopwatch.time([&](std::int64_t count) {
    for (std::int64_t turn = 0; turn < count && (Contended || job.rank() == 0); ++turn) {
      mutex.lock();
      mutex.unlock();
    }
    if (Contended) job.barrier();
  });
  job.free(mutexes);
  return result;
}

constexpr std::array kArrayBenchmarks{
    Benchmark{"accumulate_256", "accumulate 256x256 doubles in rows of 512, and flush",
              patch_bytes(256), accumulate_patch<256>},
    Benchmark{"accumulate_16", "the same for 16x16", patch_bytes(16), accumulate_patch<16>},
    Benchmark{"get_256", "get 256x256 doubles in rows of 512", patch_bytes(256), get_patch<256>},
    Benchmark{"get_16", "the same for 16x16", patch_bytes(16), get_patch<16>},
    Benchmark{"accumulate_24b", "flood of 24 B accumulates, each", 24, accumulate_small},
    Benchmark{"lock_unlock", "lock and unlock", 0, lock_unlock<false>},
    Benchmark{"lock_contended", "one lock and unlock by every rank", 0, lock_unlock<true>},
};

}  // namespace

std::span<const Benchmark> array_benchmarks() { return kArrayBenchmarks; }

}  // namespace farside::bench
