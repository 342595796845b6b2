// Scenes for test_losses.py.

#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "scenes.hpp"

namespace survivor {
namespace {

constexpr ErrorCode kLost = ErrorCode::kRankLost;

/// Three hosts of three ranks. Each survivor is in another call when the test takes host `victim`.
void every_call(const Stage& stage) {
  const Job& job = stage.job;
  const std::vector<int> gone = stage.ranks_on(stage.number(0));
  const int dead = gone[0];
  const bool doomed = stage.host() == stage.number(0);
  const std::optional<Team> split = job.split(doomed ? std::nullopt : std::optional(0));
  const int home = stage.number(0) == 0 ? 3 : 0;
  const auto cells = job.allocate<std::int64_t>(1 << 17);
  const Mutexes mutexes = job.allocate_mutexes(3);
  const Mutex held_by_dead = mutexes.at(home, 0);
  const Mutex wanted_by_dead = mutexes.at(home, 1);
  const auto echo = job.define("echo", [](int, int value) { return value; });
  const auto relay = job.define("relay", [&](int, int to) { return echo.call(to, 1); });
  const auto peek = job.define("peek", [&](int, int at) { return job.atomic_load(cells.at(at)); });
  const Team others = job.duplicate();
  const Team third = job.duplicate();
  if (job.rank() == dead) held_by_dead.lock();
  if (job.rank() == home) wanted_by_dead.lock();
  job.barrier();
  if (doomed) {
    job.atomic_store(cells.at(job.rank(), 2), std::int64_t{1});
    say("ready");
    if (job.rank() == gone[1]) wanted_by_dead.lock();
    for (;;) pause();
  }

  const Team living = split.value();
  const auto expect_loss = [&](const std::function<void()>& call, int line = __builtin_LINE()) {
    const Error error = failure_of(kLost, call, line);
    check(std::ranges::count(gone, error.rank()) == 1, error.what(), line);
    check(error.message().find("host " + stage.arguments[0] + " (") != std::string::npos,
          error.what(), line);
  };
  const int next = living.job_rank((living.rank() + 1) % living.size());
  // From then on it runs no handler.
  while (job.atomic_load(cells.at(dead, 2)) == 0) usleep(100);
  living.barrier();
  Future<int> direct = echo.call(dead, 1);
  Future<int> forwarded = relay.call(next, dead);
  std::vector<double> data(1 << 17);
  const Request collective = third.all_reduce_async(data, data, Sum());
  const Request barrier = third.barrier_async();
  const std::vector<std::function<void()>> waits{
      [&] { job.barrier(); },
      [&] { others.quiesce(); },
      [&] { held_by_dead.lock(); },
      [&] { static_cast<void>(job.receive({.sender = dead})); },
      [&] { job.wait_until(cells.at(job.rank(), 9), Compare::kEqual, std::int64_t{1}); },
      [&] { collective.wait(); }};
  say("ready");
  expect_loss(waits.at(living.rank()));

  for (const auto& wait : waits) expect_loss(wait);
  std::int64_t value = 0;
  expect_loss([&] { direct.get(); });
  expect_loss([&] { forwarded.get(); });
  expect_loss([&] { barrier.wait(); });
  expect_loss([&] { peek.call(next, dead).get(); });
  expect_loss([&] { static_cast<void>(echo.call(dead, 1)); });
  expect_loss([&] { echo.send(dead, 1); });
  expect_loss([&] { job.send(dead, 1); });
  expect_loss([&] { job.put(cells.at(dead), std::span(&value, 1)); });
  expect_loss([&] { job.get_async(cells.at(dead), std::span(&value, 1)).wait(); });
  expect_loss([&] { static_cast<void>(job.fetch_add(cells.at(dead), std::int64_t{1})); });
  expect_loss([&] { job.flush(dead); });
  expect_loss([&] { job.flush(); });
  job.flush();
  expect_loss([&] { mutexes.at(dead, 0).lock(); });
  expect_loss([&] { static_cast<void>(held_by_dead.try_lock()); });
  expect_loss([&] { static_cast<void>(job.allocate<int>(1)); });
  expect_loss([&] { static_cast<void>(job.split(0)); });
  expect_loss([&] { job.broadcast(data, 0); });
  expect_loss([&] { job.control_barrier("all", std::chrono::minutes(1)); });
  expect_loss([&] { job.free(cells); });
  expect_loss([&] { static_cast<void>(job.receive()); });

  // What is between survivors goes on, on the world's segments too.
  if (job.rank() == home) wanted_by_dead.unlock();
  for (int turn = 0; turn < 20; ++turn) {
    const std::lock_guard held(wanted_by_dead);
    job.get(cells.at(home, 1), std::span(&value, 1));
    ++value;
    job.put(cells.at(home, 1), std::span(&value, 1));
  }
  check(echo.call(next, 7).get() == 7);
  living.quiesce();
  check(job.atomic_load(cells.at(home, 1)) == 20 * living.size());
  check(job.acknowledge_losses() == gone);
  job.send(next, 5, {1});
  check(job.receive().words()[0] == 1);

  const Agreement agreement = job.agree(job.rank() != home);
  check(!agreement.all && agreement.lost == gone && job.agree().all);
  const Team team = job.shrink();
  check(team.size() == living.size() && team.rank() == living.rank());
  check(team.all_reduce(1, Sum()) == team.size());
  job.free(cells);
  job.free(third);
  check(job.define("later", [](int source) { return source; }).call(next).get() == job.rank());
}

/// Nothing is lost.
void revocation(const Stage& stage) {
  const Job& job = stage.job;
  const Team team = job.duplicate();
  const Team untouched = job.duplicate();
  const Mutex mutex = team.allocate_mutexes(1).at(0, 0);
  if (job.rank() == 0) mutex.lock();
  job.barrier();
  const std::vector<std::function<void()>> waits{
      [&] { team.barrier(); }, [&] { static_cast<void>(job.receive({.sender = 0})); },
      [&] { mutex.lock(); }, [&] { job.wait_until([] { return false; }); }};
  if (job.rank() == 0) team.revoke();
  failure_of(ErrorCode::kRevoked, waits.at(job.rank() % waits.size()));
  untouched.barrier();
  if (job.rank() == 0) mutex.unlock();
  const Team next = team.shrink();
  check(next.size() == job.size() && next.key() != team.key());
  job.free(team);
  job.send((job.rank() + 1) % job.size(), 1);
  static_cast<void>(job.receive());
  failure_of(ErrorCode::kMismatch, [&] {
    job.rank() == 0 ? static_cast<void>(next.agree()) : static_cast<void>(next.shrink());
  });
  check(next.agree().all);
}

/// The last host dies, and another when it is due to vote. All must get the same team each time.
void deaths_in_recovery(const Stage& stage) {
  const Job& job = stage.job;
  Team team = job.regrow();
  const int last = job.host_of(job.size() - 1);
  if (stage.host() == last) die();
  failure_of(kLost, [&] { team.barrier(); });
  if (stage.host() == stage.number(0)) die();
  team = team.shrink();
  check(team.size() == job.size() - 2 * std::ssize(stage.ranks_on(0)));
  const std::vector<std::uint64_t> keys = team.all_gather(team.key());
  check(std::ranges::count(keys, team.key()) == team.size());
}

/// Host `victim` writes without end. The test stops it until it is given up, and lets it go on.
void fence(const Stage& stage) {
  const Job& job = stage.job;
  const auto cells = job.allocate<std::int64_t>(1);
  int handled = 0;
  const auto note = job.define("note", [&](int) { ++handled; });
  while (stage.host() == stage.number(0)) {
    for (int rank = 0; rank < job.size(); ++rank) {
      job.atomic_add(cells.at(rank), std::int64_t{1});
      note.send(rank);
    }
    job.poll();
  }
  job.wait_until([&] { return handled != 0; });
  say("ready");
  failure_of(kLost, [&] { job.barrier(); });
  const std::int64_t written = job.atomic_load(cells.at(job.rank()));
  const int before = handled;
  say("fenced");
  await_file(stage.arguments.at(1));
  job.shrink().quiesce();
  check(job.atomic_load(cells.at(job.rank())) == written && handled == before);
}

/// Host `victim` dies once, and the test starts it again.
void rejoining(const Stage& stage) {
  const Job& job = stage.job;
  const int victim = stage.ranks_on(stage.number(0)).back();
  const auto pid = job.define("pid", [](int) { return getpid(); });
  Segment<int> old;
  Future<pid_t> unanswered;
  Request unconfirmed;
  if (job.is_replacement()) {
    failure_of(kLost, [&] { job.barrier(); });
    failure_of(kLost, [&] { job.send(victim == job.size() - 1 ? 0 : job.size() - 1, 1); });
    const auto meet = [&] { job.host_team().barrier(); };
    job.shares_memory_with(job.rank() ^ 1) ? meet() : static_cast<void>(failure_of(kLost, meet));
  } else {
    old = job.allocate<int>(1);
    job.barrier();
    if (stage.host() == stage.number(0)) {
      say("ready");
      job.atomic_store(old.at(job.rank()), 1);
      for (;;) pause();
    }
    while (job.atomic_load(old.at(victim)) == 0) usleep(100);
    unanswered = pid.call(victim);
    say("ready");
    failure_of(kLost, [&] { job.barrier(); });
    const int value = 1;
    unconfirmed = job.put_async(old.at(victim), std::span(&value, 1));
    for (Waiter waiter; job.waiting_hosts() == 0;) waiter.step();
  }

  const Team team = job.regrow();
  check(team.size() == job.size() && team.rank() == job.rank());
  check(job.acknowledge_losses().empty() && team.agree().lost.empty());
  check(job.host_team().all_reduce(1, Sum()) == 2);
  const auto cells = team.allocate<int>(job.size());
  const std::vector<pid_t> pids = team.all_gather(getpid());
  for (int rank = 0; rank < job.size(); ++rank) {
    job.atomic_store(cells.at(rank, job.rank()), 1);
    check(pid.call(rank).get() == pids[rank]);
  }
  team.quiesce();
  check(std::ranges::count(cells.local(), 1) == job.size());
  std::vector<int> all(job.size());
  for (int rank = 0; rank < job.size(); ++rank) all[rank] = job.size() - 1 - rank;
  check(job.create_team(all).all_reduce(1, Sum()) == job.size());
  job.control_barrier("whole again", std::chrono::minutes(1));
  job.join_group("all");
  team.barrier();
  check(std::ssize(job.group_members("all")) == job.size());
  if (job.is_replacement()) return;
  failure_of(kLost, [&] { unanswered.get(); });
  failure_of(kLost, [&] { unconfirmed.wait(); });
  failure_of(kLost, [&] { static_cast<void>(job.atomic_load(old.at(victim))); });
  failure_of(kLost, [&] { job.barrier(); });
  job.free(old);
}

/// Shrinks and regrows until the file is there, and keeps what needs the control service in use.
void idle(const Stage& stage) {
  const Job& job = stage.job;
  for (bool stop = false; !stop;) {
    const Team team = job.regrow();
    try {
      job.expose("cells" + std::to_string(team.key()), team.allocate<int>(1));
      say("in a team of " + std::to_string(team.size()));
      while (!stop && team.all_reduce(job.waiting_hosts(), Min()) == 0) {
        usleep(5000);
        stop = team.all_reduce(access(stage.arguments.at(0).c_str(), F_OK), Max()) == 0;
      }
    } catch (const Error& error) {
      if (!error.is_recoverable()) throw;
    }
    stop = team.agree(stop).all;
  }
}

void different_calls(const Stage& stage) {
  const Job& job = stage.job;
  const auto beside_barrier = [&](const std::function<void()>& call) {
    failure_of(ErrorCode::kMismatch, [&] { job.rank() == 0 ? job.barrier() : call(); });
  };
  beside_barrier([&] { std::ignore = job.agree(); });
  beside_barrier([&] { std::ignore = job.shrink(); });
  beside_barrier([&] { std::ignore = job.regrow(); });
}

void with_another_handler(const Stage& stage) {
  std::ignore = stage.job.define("another", [](int /*source*/) {});
  idle(stage);
}

}  // namespace

void add_loss_scenes(Scenes& scenes) {
  scenes.insert({{"every_call", every_call},
                 {"different_calls", different_calls},
                 {"with_another_handler", with_another_handler},
                 {"revocation", revocation},
                 {"deaths_in_recovery", deaths_in_recovery},
                 {"fence", fence},
                 {"rejoining", rejoining},
                 {"idle", idle},
                 {"uncaught", [](const Stage& stage) {
                    if (stage.host() == 1) die();
                    stage.job.barrier();
                  }}});
}

}  // namespace survivor
