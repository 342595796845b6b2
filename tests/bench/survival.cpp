// The ranks of survival.py. Rank 0 prints `NAME NANOSECONDS` for each result.
//
//   bench_survival recovery | checkpoint | plain | surviving

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <farside/farside.hpp>
#include <mutex>
#include <string_view>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

/// The median of nine batches.
void report(const farside::Team& team, const char* name, int turns, const auto& turn) {
  std::vector<double> times;
  for (int batch = 0; batch < 10; ++batch) {
    team.barrier();
    const Clock::time_point start = Clock::now();
    for (int done = 0; done < turns; ++done) turn();
    team.barrier();
    const std::chrono::duration<double, std::nano> span = Clock::now() - start;
    if (batch != 0) times.push_back(span.count() / turns);
  }
  std::ranges::sort(times);
  if (team.rank() == 0) std::printf("%s %f\n", name, times[times.size() / 2]);
}

/// Works until a host is lost, and prints the steady clock once a new team has its data again.
void recovery(const farside::Job& job) {
  const farside::Index shape{1024, 1024};
  farside::Checkpoint saved;
  saved.save({job.allocate_array<double>(shape)});
  job.barrier();
  std::puts("ready");
  try {
    for (;;) job.barrier();
  } catch (const farside::Error& error) {
    if (!error.is_recoverable()) throw;
  }
  const farside::Team team = job.shrink();
  saved.restore({team.allocate_array<double>(shape)});
  std::printf("back %ld\n", std::chrono::nanoseconds(Clock::now().time_since_epoch()).count());
  team.barrier();
}

void checkpoint(const farside::Job& job) {
  for (const int mebibytes : {1, 64}) {
    const std::size_t bytes = static_cast<std::size_t>(mebibytes) << 20;
    const auto data = job.allocate<char>(bytes);
    const auto target = job.allocate<char>(bytes);
    std::ranges::fill(data.local(), 1);
    farside::Checkpoint saved;
    const int turns = std::max(1, 32 / mebibytes);
    report(job, mebibytes == 1 ? "put_1" : "put_64", turns, [&] {
      job.put(target.at((job.rank() + 1) % job.size()), data.local());
      job.barrier();
    });
    saved.save({data});
    report(job, mebibytes == 1 ? "save_1" : "save_64", turns, [&] { saved.save({data}); });
  }
}

void ordinary_work(const farside::Job& job) {
  const int next = (job.rank() + 1) % job.size();
  const auto cells = job.allocate<char>(1 << 20);
  const farside::Mutex mutex = job.allocate_mutexes(1).at(next, 0);
  const auto echo = job.define("echo", [](int /*source*/, long value) { return value; });
  report(job, "barrier", 2000, [&] { job.barrier(); });
  report(job, "call", 2000, [&] { echo.call(next, 1).get(); });
  report(job, "lock", 1000, [&] { const std::lock_guard held(mutex); });
  report(job, "put", 50, [&] { job.put(cells.at(next), cells.local()); });
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view what = argc > 1 ? argv[1] : "plain";
  farside::Job job = farside::join({.survive = what != "plain"});
  (what == "recovery" ? recovery : what == "checkpoint" ? checkpoint : ordinary_work)(job);
  job.finish();
}
