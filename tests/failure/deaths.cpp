// A rank, a launcher or an agent dies.

#include <algorithm>
#include <filesystem>

#include "scene.hpp"

namespace farside::test {
namespace {

struct Death {
  const char* name;
  int signal;
  int code;
  const char* cause;
};

/// What the victim, rank 3, and the others do when it dies. It says `underway` when it is time.
struct Moment {
  const char* name;
  const char* steps;
};

const Death kDeaths[] = {
    {"Killed", SIGKILL, 128 + SIGKILL, R"(was killed by signal 9 \(Killed\))"},
    {"Crashed", SIGSEGV, 128 + SIGSEGV, R"(was killed by signal 11 \(Segmentation fault\))"},
    {"Left", SIGUSR2, 1, R"(exited with code 0 without calling finish\(\))"},
};

const Moment kMoments[] = {
    {"Idle", "3:say=underway 0:compute idle"},
    {"InABarrier", "3:say=underway 0:idle barrier"},
    {"HoldingAMutex", "3:lock=0 barrier 3:say=underway 3:idle lock=0"},
    {"InMidTransfer", "3:stream=0 stream=3"},
};

class RankDies : public OnHosts, public testing::WithParamInterface<std::tuple<Death, Moment>> {};

TEST_P(RankDies, AndEveryHostNamesItAlone) {
  const auto& [death, moment] = GetParam();
  build(3);
  start(concat("quit_on=", SIGUSR2, " join setup barrier ready ", moment.steps));
  ASSERT_TRUE(all_say("ready"));
  ASSERT_TRUE(launchers[1].prints("3 underway"));
  const pid_t victim = pid_of(launchers[1], 3);
  const auto start = Clock::now();
  kill(victim, death.signal);
  const std::string line =
      concat(R"(^farside: rank 3 \(node1, pid )", victim, R"(\) )", death.cause, "\n$");
  for (Process& launcher : launchers) EXPECT_THAT(launcher.wait(), fails(death.code, line));
  expect_within(1s, start);
}

INSTANTIATE_TEST_SUITE_P(, RankDies,
                         testing::Combine(testing::ValuesIn(kDeaths), testing::ValuesIn(kMoments)),
                         [](const auto& test) {
                           return concat(std::get<0>(test.param).name,
                                         std::get<1>(test.param).name);
                         });

// UCX 1.13 fails an assertion in a survivor in only a few of these runs.
TEST(RankDiesEarly, WhileItsConnectionsAreSetUp) {
  for (int round = 0; round < 40; ++round) {
    ASSERT_THAT(run_job(4, puppet("join 1:return=9 setup rounds=1"), {{"FARSIDE_TRANSPORT=ucx"}}),
                fails(9, R"(^farside: rank 1 \([^)]+\) exited with code 9)"
                         "\n$"));
  }
}

TEST(RankDiesEarly, AndUcxReportsItsAssertionsToFarside) {
  const Result result = run_job(2, Command{"env", "LD_DEBUG=bindings"} + puppet("join finish"),
                                {{"FARSIDE_TRANSPORT=ucx"}});
  std::vector<std::string> bindings = sorted_lines(result.err);
  std::erase_if(bindings,
                [](const auto& line) { return occurrences(line, "ucs_fatal_error_format") == 0; });
  EXPECT_THAT(bindings, testing::Contains(ContainsRegex("libucp[^ ]* .0. to [^ ]*/farside/ucx")));
}

class NothingIsLeft : public OnHosts {
 protected:
  /// Ranks that no launcher has started, with their temporary files in the test's folder.
  void start_spawned(const std::string& steps) {
    for (int rank = 0; rank < 2 * host_count; ++rank) {
      launchers.emplace_back(
          hosts->on(rank / 2) + puppet(steps),
          ProcessOptions{{concat("FARSIDE_RANK=", rank), concat("FARSIDE_SIZE=", 2 * host_count),
                          "FARSIDE_JOB=test", "FARSIDE_CONTROL=" + address, scratch()}});
    }
    for (Process& rank : launchers) ASSERT_TRUE(rank.prints("ready")) << rank.wait();
  }

  void start_launched(const Command& program) {
    for (int host = 0; host < host_count; ++host) {
      launchers.emplace_back(launcher_on(host) + program, ProcessOptions{{scratch()}});
    }
    ASSERT_TRUE(all_say("ready"));
  }

  void expect_clean_hosts(Clock::time_point start) {
    for (int host = 0; host < host_count; ++host) {
      EXPECT_TRUE(eventually([&] { return hosts->processes(host).empty(); }, 10s));
    }
    expect_within(2s, start);
    for (int host = 0; host < host_count; ++host) EXPECT_EQ(hosts->litter(host), "");
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  }

  [[nodiscard]] std::string scratch() const { return "TMPDIR=" + folder.path().string(); }

  static constexpr const char* kComputing = "join setup rounds=1 ready compute";
};

TEST_F(NothingIsLeft, OfAKilledLauncher) {
  build(2);
  // The shell keeps the kernel's own signal to orphans from the ranks.
  start_launched(Command{"sh", "-c", "\"$@\"; true", "sh"} + puppet(kComputing));
  ASSERT_NE(hosts->litter(1), "") << "the check would find nothing";
  const auto start = Clock::now();
  launchers[1].signal(SIGKILL);
  expect_clean_hosts(start);
  EXPECT_THAT(launchers[0].wait(), fails(1, R"(lost the agent of ranks 2-3 \(node1\))"));
}

TEST_F(NothingIsLeft, OfAKilledLauncherThatEmbedsTheService) {
  address = Hosts::address(0) + ":7400";
  hosts.emplace(host_count = 2);
  start_launched(Command{"--embed-control"} + puppet(kComputing));
  const auto start = Clock::now();
  launchers[0].signal(SIGKILL);
  expect_clean_hosts(start);
  EXPECT_THAT(launchers[1].wait(), fails(1, R"(^farside: lost the agent of ranks 0-1 \(node0\))"));
}

TEST_F(NothingIsLeft, OfAKilledAgent) {
  build(2);
  start_spawned(kComputing);
  std::vector<pid_t> agent = hosts->processes(1);
  std::erase(agent, launchers[2].pid());
  std::erase(agent, launchers[3].pid());
  ASSERT_EQ(agent.size(), 1);
  const auto start = Clock::now();
  kill(agent.front(), SIGKILL);
  expect_clean_hosts(start);
  EXPECT_THAT(launchers[2].wait(), fails(1, "lost this host's Farside agent"));
  const std::string other_host = launchers[0].wait().err + launchers[1].wait().err;
  EXPECT_EQ(occurrences(other_host, "lost the agent of ranks 2-3 (node1)"), 1) << other_host;
}

TEST_F(NothingIsLeft, OfAHostWhoseEveryProcessIsToldToStop) {
  build(2);
  start_spawned(kComputing);
  std::vector<pid_t> all = hosts->processes(1);
  // The agent first, so that nothing depends on how fast this loop runs.
  std::partition(all.begin(), all.end(),
                 [&](pid_t pid) { return pid != launchers[2].pid() && pid != launchers[3].pid(); });
  const auto start = Clock::now();
  for (const pid_t pid : all) kill(pid, SIGTERM);
  expect_clean_hosts(start);
  EXPECT_THAT(launchers[0].wait(), exits(128 + SIGTERM));
  EXPECT_THAT(launchers[0].err() + launchers[1].wait().err,
              HasSubstr("the job on node1 was stopped by signal 15"));
}

TEST_F(NothingIsLeft, OfACrashWithNoLauncher) {
  build(2);
  start_spawned(kComputing);
  const auto start = Clock::now();
  launchers[3].signal(SIGSEGV);
  expect_clean_hosts(start);
  EXPECT_THAT(launchers[0].wait(), exits(128 + SIGSEGV));
  EXPECT_THAT(launchers[0].err() + launchers[1].wait().err,
              ContainsRegex(concat(R"(^farside: rank 3 \(node1, pid )", launchers[3].pid(),
                                   R"(\) was killed by signal 11)")));
}

TEST_F(NothingIsLeft, AfterCtrlC) {
  build(2);
  start_launched(puppet(kComputing));
  const auto start = Clock::now();
  kill(-launchers[0].pid(), SIGINT);  // A terminal signals the whole group.
  expect_clean_hosts(start);
  for (Process& launcher : launchers) {
    EXPECT_THAT(launcher.wait(),
                fails(128 + SIGINT, "^farside: farside run on node0 was stopped by signal 2"));
  }
}

TEST_F(NothingIsLeft, AfterASigtermThatRanksIgnore) {
  build(2);
  start_launched(puppet(concat("ignore=", SIGTERM, ' ', kComputing)));
  const auto start = Clock::now();
  launchers[1].signal(SIGTERM);
  expect_clean_hosts(start);
  for (Process& launcher : launchers) {
    EXPECT_THAT(launcher.wait(), fails(128 + SIGTERM, "on node1 was stopped by signal 15"));
  }
}

TEST_F(NothingIsLeft, OfAStoppedSurvivorOrOfWhatRanksHaveStarted) {
  build(2);
  start_launched(Command{"sh", "-c", "sleep 100 & exec \"$@\"", "sh"} + puppet(kComputing));
  stop_process(pid_of(launchers[0], 0));
  const auto start = Clock::now();
  kill(pid_of(launchers[1], 3), SIGKILL);
  expect_clean_hosts(start);
  EXPECT_THAT(launchers[0].wait(), fails(128 + SIGKILL, "^farside: rank 3 "));
}

TEST(RankNeverJoins, AndTheTimeoutListsTheMissingAsRanges) {
  const FreePort port;
  const ControlService control(port);
  const Command rest = Command{"--bind", "none", "--join-timeout", "2s"};
  Process first(host_of(port, 0, 2, 3) + rest + puppet("1:idle join"));
  Process second(host_of(port, 1, 2, 3) + rest + puppet("idle"));
  for (Process* host : {&first, &second}) {
    const Result result = host->wait();
    EXPECT_THAT(result, fails(1, "its 6 ranks to join; missing: ranks 1,3-5\n"));
    EXPECT_EQ(occurrences(result.err, "farside: "), 1U) << result;
  }
}

TEST(HostNeverComes, AndTheTimeoutListsTheMissing) {
  const FreePort port;
  const ControlService control(port);
  EXPECT_THAT(
      run(host_of(port, 1, 4, 2) + Command{"--join-timeout", "500ms"} + puppet("join")),
      fails(1, "^farside: job 'test' timed out .* 4 hosts; missing: host indexes 0,2-3\n$"));
}

}  // namespace
}  // namespace farside::test
