// Counts the ways to place N queens, by work stealing. Workers join a named group, steal half of a
// random member's tasks when they have none, and report each result to their team's first rank.
// Once all results are in, that tells them to stop.
//
// The job outlives lost hosts. The survivors pool the results that they have, and hand out the
// other tasks again. Each task has one place for its result, so it counts once however often it has
// run.
//
//   farside run -n 4 -- tasks [QUEENS]

#include <algorithm>
#include <array>
#include <cstdio>
#include <farside/farside.hpp>
#include <numeric>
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
      : job_(job),
        queens_(queens),
        depth_(std::min(queens, 2U)),
        random_(job.rank()),
        results_(depth_ == 1 ? 1 : queens * queens, kUnknown) {}

  /// Collective: runs the tasks that no member has the result of. The first rank then has all.
  void work(const farside::Team& team) {
    team_ = team;
    // What is here was meant for the team before.
    while (job_.try_receive()) continue;
    team.all_reduce(results_, results_, farside::Max());
    tasks_.clear();
    for (Task task = 0; team.rank() == 0 && task < results_.size(); ++task) {
      if (results_[task] == kUnknown) tasks_.push_back(task);
    }
    unreported_ = tasks_.size();
    stopped_ = team.rank() == 0 && tasks_.empty();
    while (!stopped_) {
      if (const auto packet = job_.try_receive()) {
        serve(*packet);
      } else if (tasks_.empty()) {
        steal();
      } else {
        const Task task = tasks_.back();
        tasks_.pop_back();
        const std::uint64_t ways = search(queens_, task, depth_);
        results_[task] = static_cast<std::int64_t>(ways);
        job_.send(team.job_rank(0), kResult, {task, ways});
      }
    }
    for (int member = 1; team.rank() == 0 && member < team.size(); ++member) {
      job_.send(team.job_rank(member), kStop);
    }
  }

  [[nodiscard]] std::uint64_t ways() const { return std::reduce(results_.begin(), results_.end()); }

 private:
  static constexpr std::int64_t kUnknown = -1;

  void steal() {
    std::vector<int> members = job_.group_members(kWorkers);
    std::erase_if(members, [this](int rank) { return !team_.rank_of(rank); });
    job_.send(members[random_() % members.size()], kSteal);
    // A victim that has stopped never answers, but then the word to stop is on its way.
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
      results_[packet.words()[0]] = static_cast<std::int64_t>(packet.words()[1]);
      stopped_ = --unreported_ == 0;
    } else if (packet.opcode() == kStop) {
      stopped_ = true;
    }
  }

  const farside::Job& job_;
  farside::Team team_;
  unsigned queens_;
  unsigned depth_;
  std::minstd_rand random_;
  /// By task.
  std::vector<std::int64_t> results_;
  std::vector<Task> tasks_;
  std::size_t unreported_ = 0;
  bool stopped_ = false;
};

/// False if the count is wrong.
bool report(const farside::Job& job, long queens, std::uint64_t ways) {
  const bool right = ways == kKnown[queens - 1];
  std::printf("tasks: %lu ways for %ld queens on %d rank%s, which %s the known count\n", ways,
              queens, job.size(), job.size() == 1 ? "" : "s", right ? "equals" : "DIFFERS from");
  std::fflush(stdout);
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  farside::Job job = farside::join({.survive = true});
  const auto [queens] = read_numbers<1>(job, argc, argv, "tasks [QUEENS]", {12}, kKnown.size());
  for (const auto& [opcode, name] : {std::pair{kSteal, "steal"}, std::pair{kLoot, "loot"},
                                     std::pair{kResult, "result"}, std::pair{kStop, "stop"}}) {
    job.name_opcode(opcode, name);
  }

  Worker worker(job, queens);
  farside::Team team = job.regrow();
  job.join_group(kWorkers);
  for (bool reported = false;; team = job.regrow()) {
    bool done = true;
    try {
      worker.work(team);
      if (team.rank() == 0 && !std::exchange(reported, true) &&
          !report(job, queens, worker.ways())) {
        job.exit(1);
      }
    } catch (const farside::Error& error) {
      if (!error.is_recoverable()) throw;
      team.revoke();
      done = false;
    }
    const farside::Agreement agreement = team.agree(done);
    if (agreement.all && std::ranges::count(agreement.lost, team.job_rank(0)) == 0) break;
  }
  job.finish();
}
