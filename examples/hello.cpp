#include <cstdio>
#include <farside/farside.hpp>

int main() {
  farside::Job job = farside::join();
  const int next = (job.rank() + 1) % job.size();

  auto cells = job.allocate<long>(1);  // collective, zero-filled

  auto twice = job.define("twice", [](int /*from*/, long x) { return 2 * x; });  // collective

  job.put(cells.at(next, 0), 100L + job.rank());
  job.barrier();
  const long answer = twice.call(next, cells.local()[0]).get();
  std::printf("rank %d of %d: %ld\n", job.rank(), job.size(), answer);
  job.finish();
}
