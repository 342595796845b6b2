// Has callgrind count the instructions of each same-host fast path. A job of one rank never waits,
// so the counts repeat exactly. It takes the same paths as a larger one, except that its all-reduce
// has no neighbours to exchange with.

#include <valgrind/callgrind.h>

#include <farside/farside.hpp>
#include <vector>

namespace {

constexpr int kTurns = 1024;

[[gnu::noinline]] void count(const char* name, const auto& work) {
  // The first turns open rings and look symbols up.
  for (const bool counted : {false, true}) {
    CALLGRIND_ZERO_STATS;
    for (long turn = 0; turn < kTurns; ++turn) {
      work(turn);
      asm volatile("" : : : "memory");
    }
    if (counted) CALLGRIND_DUMP_STATS_AT(name);
  }
}

}  // namespace

int main() {
  farside::Job job = farside::join();
  const auto words = job.allocate<long>(1);
  const auto word = words.at(0);
  long sum = 0;
  count("put and flush", [&](long turn) {
    job.put(word, turn);
    job.flush(0);
  });
  count("get", [&](long) { sum += job.get(word); });
  count("fetch-and-add", [&](long) { sum += job.fetch_add(word, 1); });

  const auto add = job.define("add", [&](int /*from*/, long value) { return sum += value; });
  count("message in a flood", [&](long turn) {
    add.send(0, turn);
    if (turn % 64 == 63) job.poll();
  });
  count("request and reply", [&](long turn) { sum = add.call(0, turn).get(); });
  count("tagged message", [&](long) {
    job.send(0, 1, {7});
    sum += static_cast<long>(job.receive({.opcode = 1}).words()[0]);
  });
  count("barrier", [&](long) { job.barrier(); });
  count("all-reduce", [&](long turn) { sum += job.all_reduce(turn, farside::Sum{}); });

  const auto matrix = job.allocate<double>(512 * 16).at(0);
  const farside::Strided patch{{16, 512, 16}, {16, 1, 1}};
  std::vector<double> values(16 * 16);
  count("get 16x16", [&](long) { job.get(matrix, values, patch); });
  count("accumulate 16x16", [&](long) { job.accumulate(matrix, values, patch); });

  const farside::Mutex mutex = job.allocate_mutexes(1).at(0);
  count("lock and unlock", [&](long) {
    mutex.lock();
    mutex.unlock();
  });
  job.finish();
}
