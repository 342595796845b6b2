#include "bench.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "stopwatch.hpp"

#include "base/settings.hpp"

namespace farside::bench {
namespace {

std::vector<Benchmark> all_benchmarks() {
  std::vector<Benchmark> all;
  for (const auto some : {core_benchmarks(), array_benchmarks(), team_benchmarks()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

std::string format_time(double nanoseconds) {
  if (nanoseconds < 1e3) return fmt::format("{:.1f} ns", nanoseconds);
  if (nanoseconds < 1e6) return fmt::format("{:.2f} us", nanoseconds / 1e3);
  return fmt::format("{:.2f} ms", nanoseconds / 1e6);
}

void print_row(std::string_view name, std::string_view time, std::string_view rate,
               std::string_view bandwidth, std::string_view description) {
  fmt::print("{:<18}{:>10}{:>13}{:>13}  {}\n", name, time, rate, bandwidth, description);
  std::fflush(stdout);
}

void print_row(const Benchmark& benchmark, double nanoseconds) {
  const double rate = 1e9 / nanoseconds;
  const double megabytes = static_cast<double>(benchmark.bytes) * rate / 1e6;
  print_row(benchmark.name, format_time(nanoseconds), fmt::format("{:.0f}/s", rate),
            benchmark.bytes == 0 ? "-" : fmt::format("{:.1f} MB/s", megabytes),
            benchmark.description);
}

std::string as_json(const Benchmark& benchmark, double nanoseconds) {
  const double rate = 1e9 / nanoseconds;
  return fmt::format(
      R"({{"name": "{}", "nanoseconds": {:.3f}, "per_second": {:.1f}, "bytes_per_second": {:.0f}}})",
      benchmark.name, nanoseconds, rate, static_cast<double>(benchmark.bytes) * rate);
}

}  // namespace

std::vector<std::string> names() {
  std::vector<std::string> result;
  for (const Benchmark& benchmark : all_benchmarks()) result.emplace_back(benchmark.name);
  return result;
}

int run_rank(const Options& options) {
  Job job = join();
  Stopwatch stopwatch(job);
  // Connects, so that the transport is the one that really works.
  const auto word = job.allocate<long>(1);
  if (job.rank() == 0) std::ignore = job.get(word.at(job.size() - 1));
  job.free(word);
  const std::string_view transport = job.transport_to(job.size() - 1);
  const bool encrypted =
      transport != "shm" && choice_setting("FARSIDE_ENCRYPTION", {"on", "off"}) == 0;
  const bool prints_table = job.rank() == 0 && !options.json;
  if (prints_table) {
    fmt::print("{} ranks; rank 0 reaches rank {} over {}{}\n", job.size(), job.size() - 1,
               transport, encrypted ? ", encrypted" : "");
    print_row("NAME", "TIME", "RATE", "BANDWIDTH", "WHAT");
  }
  std::string results;
  for (const Benchmark& benchmark : all_benchmarks()) {
    if (!options.only.empty() &&
        std::find(options.only.begin(), options.only.end(), benchmark.name) == options.only.end()) {
      continue;
    }
    const double nanoseconds = benchmark.measure(job, stopwatch);
    if (prints_table) print_row(benchmark, nanoseconds);
    results += (results.empty() ? "" : ",\n  ") + as_json(benchmark, nanoseconds);
  }
  if (job.rank() == 0 && options.json) {
    fmt::print(
        "{{\"ranks\": {}, \"transport\": \"{}\", \"encrypted\": {}, \"results\": [\n  {}\n]}}\n",
        job.size(), transport, encrypted, results);
  }
  job.finish();
  return 0;
}

}  // namespace farside::bench
