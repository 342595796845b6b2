#include <array>
#include <chrono>
#include <vector>

#include "stopwatch.hpp"

namespace farside::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLargeBytes = 4 << 20;

void compute_for(std::chrono::microseconds span) {
  const auto end = std::chrono::steady_clock::now() + span;
  while (std::chrono::steady_clock::now() < end) {
  }
}

double request_reply(Job& job, Stopwatch& stopwatch) {
  const auto echo = job.define("echo", [](int /*from*/, std::int64_t value) { return value; });
  return stopwatch.time([&](std::int64_t count) {
    if (job.rank() != 0) return;
    for (std::int64_t turn = 0; turn < count; ++turn) keep(echo.call(job.size() - 1, turn).get());
  });
}

double flood(Job& job, Stopwatch& stopwatch) {
  std::int64_t sum = 0;
  const auto add = job.define("add", [&sum](int /*from*/, std::int64_t value) { sum += value; });
  return stopwatch.time([&](std::int64_t count) {
    if (job.rank() != 0) return;
    for (std::int64_t turn = 1; turn < count; ++turn) add.send(job.size() - 1, turn);
    add.call(job.size() - 1, 0).get();
  });
}

double barrier(Job& job, Stopwatch& stopwatch) {
  return stopwatch.time([&](std::int64_t count) {
    for (std::int64_t turn = 0; turn < count; ++turn) job.barrier();
  });
}

double put_flush(Job& job, Stopwatch& stopwatch) {
  return time_on_target<std::int64_t>(job, stopwatch, 1, [&](auto place, std::int64_t turn) {
    job.put(place, turn);
    job.flush(place.rank());
  });
}

double get(Job& job, Stopwatch& stopwatch) {
  return time_on_target<std::int64_t>(
      job, stopwatch, 1, [&](auto place, std::int64_t /*turn*/) { keep(job.get(place)); });
}

double fetch_add(Job& job, Stopwatch& stopwatch) {
  return time_on_target<std::int64_t>(
      job, stopwatch, 1, [&](auto place, std::int64_t /*turn*/) { keep(job.fetch_add(place, 1)); });
}

double put_large(Job& job, Stopwatch& stopwatch) {
  const std::vector<char> source(kLargeBytes, 'x');
  return time_on_target<char>(job, stopwatch, kLargeBytes, [&](auto place, std::int64_t /*turn*/) {
    job.put(place, source);
    job.flush(place.rank());
  });
}

double get_large(Job& job, Stopwatch& stopwatch) {
  std::vector<char> destination(kLargeBytes);
  return time_on_target<char>(job, stopwatch, kLargeBytes, [&](auto place, std::int64_t /*turn*/) {
    job.get(place, destination);
    keep(destination.data());
  });
}

double fetch_add_busy(Job& job, Stopwatch& stopwatch) {
  const auto counter = job.allocate<std::int64_t>(1);
  const double result = stopwatch.median_of(3, [&] {
    double taken = 0;
    if (job.rank() == 0) {
      // Just long enough for the target to have left the barrier, which is the worst case.
      compute_for(50us);
      taken = nanoseconds_of([&] { job.fetch_add(counter.at(job.size() - 1), 1); });
    }
    if (job.rank() == job.size() - 1) compute_for(1s);
    return taken;
  });
  job.free(counter);
  return result;
}

double allocate_free(Job& job, Stopwatch& stopwatch) {
  return stopwatch.time([&](std::int64_t count) {
    for (std::int64_t turn = 0; turn < count; ++turn) job.free(job.allocate<char>(1 << 20));
  });
}

constexpr std::array kBenchmarks{
    Benchmark{"request_reply", "8 B request and reply", 8, request_reply},
    Benchmark{"flood", "flood of 8 B messages, each", 8, flood},
    Benchmark{"barrier", "barrier of all ranks", 0, barrier},
    Benchmark{"put_flush", "8 B put and flush", 8, put_flush},
    Benchmark{"get", "8 B get", 8, get},
    Benchmark{"fetch_add", "fetch-and-add", 8, fetch_add},
    Benchmark{"put_4m", "4 MiB put and flush", kLargeBytes, put_large},
    Benchmark{"get_4m", "4 MiB get", kLargeBytes, get_large},
    Benchmark{"fetch_add_busy", "fetch-and-add while the target computes", 8, fetch_add_busy},
    Benchmark{"allocate_free", "allocate and free 1 MiB on all ranks", 0, allocate_free},
};

}  // namespace

std::span<const Benchmark> core_benchmarks() { return kBenchmarks; }

}  // namespace farside::bench
