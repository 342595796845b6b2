// Rank 0 waits on a word for 10 s, the costliest way to wait, and prints the share of a core that
// its process used meanwhile.

#include <chrono>
#include <cstdio>
#include <ctime>
#include <farside/farside.hpp>
#include <thread>

int main() {
  constexpr std::chrono::seconds kWait{10};
  farside::Job job = farside::join();
  const auto word = job.allocate<long>(1);
  if (job.rank() == 1) {
    std::this_thread::sleep_for(kWait);
    job.atomic_store(word.at(0), 1);
  } else if (job.rank() == 0) {
    const std::clock_t before = std::clock();
    job.wait_until(word.at(0), farside::Compare::kEqual, 1);
    std::printf("%f\n",
                static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / kWait.count());
  }
  job.finish();
}
