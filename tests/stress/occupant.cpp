// The real ranks of test_large_jobs.py.
//
//   occupant hold | talk [FILE]
//
// `hold` makes 10 teams and 100 segments, and stays. `talk` has traffic with every other rank, once
// FILE exists.

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <farside/farside.hpp>
#include <string_view>
#include <vector>

namespace {

void hold(const farside::Job& job) {
  // Each has the first rank of every host, which is all that the simulated ones answer for.
  std::vector<int> some;
  for (int rank = 0; rank < job.size(); ++rank) {
    if (job.host_of(rank) == 0 || job.host_of(rank) != job.host_of(rank - 1)) some.push_back(rank);
  }
  const bool is_listed = std::ranges::binary_search(some, job.rank());
  for (int count = 0; count < 10; ++count) {
    if (count % 2 != 0 && !is_listed) continue;
    const farside::Team team = count % 2 == 0 ? job.duplicate() : job.create_team(some);
    for (int segment = 0; segment < 10; ++segment) team.allocate<long>(1).local()[0] = 1;
    team.quiesce();
  }
  std::puts("holding");
  job.barrier();
  pause();
}

int count_connections() {
  int count = 0;
  for (int descriptor = 0; descriptor < 256; ++descriptor) {
    sockaddr_storage peer{};
    socklen_t length = sizeof peer;
    if (getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &length) == 0 &&
        peer.ss_family == AF_INET) {
      ++count;
    }
  }
  return count;
}

void talk(const farside::Job& job, const char* file) {
  constexpr long kWords = 1024;
  const auto cells = job.allocate<long>(job.size() * kWords + job.rank());
  const auto sum = job.allocate<long>(1);
  const auto twice = job.define("twice", [](int /*source*/, long value) { return 2 * value; });
  std::puts("ready");
  while (file != nullptr && access(file, F_OK) != 0) usleep(1000);

  int most_connections = 0;
  bool right = true;
  for (long round = 1; round <= 2; ++round) {
    std::vector<farside::Future<long>> answers;
    const std::vector<long> words(kWords, round * job.size() + job.rank());
    // In one order, so that each rank in turn is called by all.
    for (int rank = 0; rank < job.size(); ++rank) {
      job.put(cells.at(rank, job.rank() * kWords), words);
      job.atomic_add(sum.at(rank), 1L);
      answers.push_back(twice.call(rank, rank));
      if (rank % 8 == 0) most_connections = std::max(most_connections, count_connections());
    }
    for (long rank = 0; rank < job.size(); ++rank) right &= answers[rank].get() == 2 * rank;
    most_connections = std::max(most_connections, count_connections());
    job.barrier();
    for (long at = 0; at < job.size() * kWords; ++at) {
      right &= cells.local()[at] == round * job.size() + at / kWords;
    }
    right &= sum.local()[0] == round * job.size();
    const int far = (job.rank() + job.size() / 2 + 1) % job.size();
    right &= cells.size(far) == static_cast<std::uint64_t>(job.size() * kWords + far);
    job.barrier();
  }
  std::printf("%s, with up to %d connections\n", right ? "right" : "WRONG", most_connections);
}

}  // namespace

int main(int argc, char** argv) {
  farside::Job job = farside::join();
  argc > 1 && std::string_view(argv[1]) == "talk" ? talk(job, argv[2]) : hold(job);
  job.finish();
}
