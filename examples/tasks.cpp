// Counts the ways to place N queens, by work stealing. Workers join a named group, steal half of a
// random member's tasks when they have none, and report each result to rank 0. Once all results are
// in, rank 0 tells the group to stop, waits for it to empty, and ends the job with its verdict.
//
//   farside run -n 4 -- tasks [QUEENS]

#include <array>
#include <chrono>
#include <cstdio>
#include <farside/farside.hpp>
#include <random>
#include <vector>

#include "arguments.hpp"

namespace {

using farside::Packet;
using Task = std::uint64_t;

enum : farside::Opcode { kSteal, kLoot, kResult, kStop };
constexpr const char* kWorkers = "workers";

/// The published counts for 1 to 17 queens.
constexpr std::array<std::uint64_t, 17> kKnown{
    1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14200, 73712, 365596, 2279184, 14772512, 95815104};

/// The ways to fill the rows that are left. `fixed` holds the columns of the next `depth` queens,
/// as digits to the base `queens`; the three masks are the squares under attack in the next row.
std::uint64_t search(unsigned queens, Task fixed, unsigned depth, unsigned columns = 0,
                     unsigned left = 0, unsigned right = 0) {
  const unsigned row = (1U << queens) - 1;
  if (columns == row) return 1;
  std::uint64_t ways = 0;
  unsigned open = (depth == 0 ? row : 1U << fixed % queens) & ~(columns | left | right);
  for (; open != 0; open &= open - 1) {
    const unsigned square = open & -open;
    ways += search(queens, depth == 0 ? 0 : fixed / queens, depth == 0 ? 0 : depth - 1,
                   columns | square, (left | square) << 1, (right | square) >> 1);
  }
  return ways;
}

class Worker {
 public:
  Worker(const farside::Job& job, unsigned queens)
      : job_(job), queens_(queens), depth_(std::min(queens, 2U)), random_(job.rank()) {
    for (Task task = 0; job.rank() == 0 && task < (depth_ == 1 ? 1 : queens * queens); ++task) {
      tasks_.push_back(task);
    }
    unreported_ = tasks_.size();
  }

  /// Rank 0 returns the count.
  std::uint64_t work() {
    job_.join_group(kWorkers);
    while (!stopped_) {
      if (const auto packet = job_.try_receive()) {
        serve(*packet);
      } else if (tasks_.empty()) {
        steal();
      } else {
        job_.send(0, kResult, {search(queens_, tasks_.back(), depth_)});
        tasks_.pop_back();
      }
    }
    job_.leave_group(kWorkers);
    return ways_;
  }

 private:
  void steal() {
    const std::vector<int> members = job_.group_members(kWorkers);
    const int victim = members[random_() % members.size()];
    job_.send(victim, kSteal);
    // A victim that has left never answers, but then the word to stop is on its way.
    while (!stopped_) {
      const Packet packet = job_.receive();
      if (packet.opcode() == kLoot)
        return tasks_.assign(packet.words().begin(), packet.words().end());
      serve(packet);
    }
  }

  void serve(const Packet& packet) {
    if (packet.opcode() == kSteal) {
      const std::size_t kept = (tasks_.size() + 1) / 2;
      job_.send(packet.sender(), kLoot, std::span(tasks_).subspan(kept));
      tasks_.resize(kept);
    } else if (packet.opcode() == kResult) {
      ways_ += packet.words()[0];
      stopped_ = --unreported_ == 0;
    } else if (packet.opcode() == kStop) {
      stopped_ = true;
    }
  }

  const farside::Job& job_;
  unsigned queens_;
  unsigned depth_;
  std::minstd_rand random_;
  std::vector<Task> tasks_;
  std::size_t unreported_ = 0;
  std::uint64_t ways_ = 0;
  bool stopped_ = false;
};

}  // namespace

int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  farside::Job job = farside::join();
  const auto [queens] = read_numbers<1>(job, argc, argv, "tasks [QUEENS]", {12}, kKnown.size());
  for (const auto& [opcode, name] : {std::pair{kSteal, "steal"}, std::pair{kLoot, "loot"},
                                     std::pair{kResult, "result"}, std::pair{kStop, "stop"}}) {
    job.name_opcode(opcode, name);
  }

  const std::uint64_t ways = Worker(job, queens).work();
  if (job.rank() != 0) return job.wait_for_end().exit_code;

  // Again and again, since a worker may join late. Requests for work go unanswered now.
  while (!job.send_to_group(kWorkers, kStop).empty()) {
    static_cast<void>(job.receive_for({.opcode = kStop}, 2ms, [](const Packet& /*request*/) {}));
  }
  const bool right = ways == kKnown[queens - 1];
  std::printf("tasks: %lu ways for %ld queens on %d rank%s, which %s the known count\n", ways,
              queens, job.size(), job.size() == 1 ? "" : "s", right ? "equals" : "DIFFERS from");
  job.exit(right ? 0 : 1);
}
