#include "bench.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "stopwatch.hpp"

#include "base/rdma_ports.hpp"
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

/// What reaches another host that has the same devices as this one.
const char* network_transport() {
  const std::size_t chosen = choice_setting("FARSIDE_TRANSPORT", {"auto", "tcp", "ucx"});
  return chosen == 2 || (chosen == 0 && !RdmaPorts().usable.empty()) ? "ucx" : "tcp";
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
  const char* transport = job.shares_memory_with(job.size() - 1) ? "shm" : network_transport();
  const bool prints_table = job.rank() == 0 && !options.json;
  if (prints_table) {
    fmt::print("{} ranks; rank 0 reaches rank {} over {}\n", job.size(), job.size() - 1, transport);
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
    fmt::print("{{\"ranks\": {}, \"transport\": \"{}\", \"results\": [\n  {}\n]}}\n", job.size(),
               transport, results);
  }
  job.finish();
  return 0;
}

}  // namespace farside::bench
