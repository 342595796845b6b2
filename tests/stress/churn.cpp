// Makes and frees 10,000 segments and 1,000 teams. It stops after a tenth of them and at the end,
// each time until rank 0 has had SIGUSR1, so that a test can look at its processes.

#include <csignal>
#include <cstdio>
#include <farside/farside.hpp>

namespace {

volatile std::sig_atomic_t leaves_given = 0;

void churn(const farside::Job& job, int turn) {
  const int next = (job.rank() + 1) % job.size();
  for (int size = 0; size < 9; ++size) {
    const auto segment = job.allocate<long>(1 + (turn * 9 + size) * 997 % 50'000);
    job.put(segment.at(next), 1L);
    job.free(segment);
  }
  const farside::Team team = *job.split((job.rank() + turn) % 3 / 2);
  job.put(team.allocate<long>(1000).at(team.size() - 1), 1L);
  if (team.all_reduce(1, farside::Sum{}) != team.size()) job.exit(1);
  job.free(team);
}

}  // namespace

int main() {
  std::signal(SIGUSR1, [](int) { leaves_given = leaves_given + 1; });
  farside::Job job = farside::join();
  int turn = 0;
  int pauses = 0;
  for (const int until : {100, 1000}) {
    while (turn < until) churn(job, turn++);
    job.barrier();
    if (job.rank() == 0) {
      std::printf("paused\n");
      std::fflush(stdout);
      job.wait_until([&] { return leaves_given > pauses; });
      ++pauses;
    }
    job.barrier();
  }
  job.finish();
}
