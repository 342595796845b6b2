#include <array>
#include <vector>

#include "stopwatch.hpp"

namespace farside::bench {
namespace {

constexpr std::size_t kMebibyte = 1 << 20;

double tagged_round_trip(Job& job, Stopwatch& stopwatch) {
  const int last = job.size() - 1;
  return stopwatch.time([&](std::int64_t count) {
    for (std::uint64_t turn = 0; turn < static_cast<std::uint64_t>(count); ++turn) {
      if (job.rank() == 0) job.send(last, 1, {turn});
      if (job.rank() == last) job.send(0, 2, job.receive({1, 0}).words());
      if (job.rank() == 0) keep(job.receive({2, last}).words()[0]);
    }
  });
}

template <std::size_t Bytes>
double sum_on_all(Job& job, Stopwatch& stopwatch) {
  const std::vector<double> from(Bytes / sizeof(double), 1);
  std::vector<double> to(from.size());
  return stopwatch.time([&](std::int64_t count) {
    for (std::int64_t turn = 0; turn < count; ++turn) job.all_reduce(from, to, Sum{});
  });
}

double broadcast_large(Job& job, Stopwatch& stopwatch) {
  std::vector<char> data(kMebibyte, 'x');
  return stopwatch.time([&](std::int64_t count) {
    for (std::int64_t turn = 0; turn < count; ++turn) job.broadcast(data, 0);
    job.barrier();
  });
}

constexpr std::array kTeamBenchmarks{
    Benchmark{"tagged", "tagged 8 B round trip", 8, tagged_round_trip},
    Benchmark{"all_reduce", "all-reduce of one double", 8, sum_on_all<8>},
    Benchmark{"all_reduce_1m", "all-reduce of 1 MiB of doubles", kMebibyte, sum_on_all<kMebibyte>},
    Benchmark{"broadcast_1m", "broadcast of 1 MiB", kMebibyte, broadcast_large},
};

}  // namespace

std::span<const Benchmark> team_benchmarks() { return kTeamBenchmarks; }

}  // namespace farside::bench
