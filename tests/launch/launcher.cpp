// What `farside run` does for the processes that it starts.

#include <sched.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "base/text.hpp"
#include "support/jobs.hpp"
#include "support/matchers.hpp"

namespace farside::test {
namespace {

TEST(Launcher, KeepsLinesWholeThatAreWrittenInPieces) {
  const Result result = run_job(
      4,
      shell("for i in $(seq 300); do printf $FARSIDE_RANK; printf -- -; echo $FARSIDE_RANK; done"));
  ASSERT_THAT(result, exits(0));
  for (int rank = 0; rank < 4; ++rank) {
    EXPECT_EQ(occurrences(result.out, concat(rank, '-', rank, '\n')), 300);
  }
  EXPECT_EQ(result.out.size(), 4 * 300 * 4);
}

TEST(Launcher, TagsBothStreamsAndKeepsThemApart) {
  const Result result =
      run(cli({"run", "-n", "2", "--tag-output", "--"}) + shell("echo out; printf err >&2"));
  EXPECT_THAT(sorted_lines(result.out), ElementsAre("[0] out", "[1] out"));
  EXPECT_THAT(sorted_lines(result.err), ElementsAre("[0] err", "[1] err"));
}

TEST(Launcher, ShowsUnfinishedLinesThroughAPipe) {
  Process job(Command{"sh", "-c", R"("$@" | cat)", "sh"} + launch(2, {"--tag-output"}) +
              shell(R"(printf '\r40%%'; sleep 100)"));
  ASSERT_TRUE(job.prints("40%", 2));
  EXPECT_THAT(sorted_lines(job.out()), ElementsAre("[0] \r40%", "[1] \r40%"));
}

/// Ranks that each start a child, and an orphan with a session of its own and no environment.
class Descendants : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(job.prints("\n", 2));
    std::istringstream numbers(job.out());
    for (pid_t pid = 0; numbers >> reaper && numbers >> pid;) pids.push_back(pid);
    ASSERT_EQ(pids.size(), 6);
    ASSERT_TRUE(std::all_of(pids.begin(), pids.end(), alive));
  }

  void expect_none_left() {
    EXPECT_TRUE(eventually([&] { return std::none_of(pids.begin(), pids.end(), alive); }));
  }

  Process job{launch(2) + shell("sleep 100 & child=$!;"
                                "orphan=$(env -i setsid sleep 100 >/dev/null & echo $!);"
                                "echo $PPID $$ $PPID $child $PPID $orphan; wait")};
  pid_t reaper = 0;
  std::vector<pid_t> pids;
};

TEST_F(Descendants, EndWhenTheLauncherIsKilled) {
  job.signal(SIGKILL);
  expect_none_left();
}

TEST_F(Descendants, EndWhenTheLaunchersProcessGroupIsKilled) {
  kill(-job.pid(), SIGKILL);
  expect_none_left();
}

TEST_F(Descendants, EndWhenTheReaperIsKilled) {
  kill(reaper, SIGKILL);
  EXPECT_THAT(job.wait(), fails(128 + SIGKILL, "killed by signal 9"));
  expect_none_left();
}

TEST(Launcher, GivesInputToRankZeroAlone) {
  const Result result = run_job(3, shell("echo $FARSIDE_RANK:$(cat)"), {.input = "typed\n"});
  EXPECT_THAT(sorted_lines(result.out), ElementsAre("0:typed", "1:", "2:"));
}

TEST(Launcher, LeavesTheProgramsFlagsAlone) {
  EXPECT_THAT(run(cli({"run", "printf", "%s,", "-n", "--job"})), shows("^-n,--job,$"));
}

TEST(Launcher, BindsRanksThatFitToSeparateCpus) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  if (CPU_COUNT(&allowed) < 2) GTEST_SKIP() << "needs two CPUs";
  const auto cpus_of_ranks = [](const Command& flags) {
    std::set<std::string> lists;
    for (const std::string& line : sorted_lines(run(cli(flags) + puppet("cpus")).out)) {
      lists.insert(line.substr(line.find(' ')));
    }
    return lists;
  };
  const std::set<std::string> unbound = cpus_of_ranks({"run"});
  EXPECT_EQ(cpus_of_ranks({"run", "-n", "2"}).size(), 2);
  EXPECT_EQ(cpus_of_ranks({"run", "-n", "2", "--bind", "None"}), unbound);
  EXPECT_EQ(cpus_of_ranks({"run", "-n", concat(CPU_COUNT(&allowed) + 1)}), unbound);
}

TEST(Launcher, ForwardsSignals) {
  Process job(launch(2) + shell("trap 'echo usr1' USR1; trap 'echo term; exit 0' TERM; echo up;"
                                "while :; do sleep 0.02; done"));
  ASSERT_TRUE(job.prints("up", 2));
  job.signal(SIGUSR1);
  ASSERT_TRUE(job.prints("usr1", 2));
  job.signal(SIGTERM);
  EXPECT_THAT(job.wait(), shows("term\nterm\n"));
}

TEST(Launcher, EndsWhenItsReaderHasGone) {
  const Result result = run(shell(concat(cli({}).front(), " run -n 2 yes | head -n 1")));
  EXPECT_THAT(result, shows("^y\n$"));
}

TEST(Launcher, RunsTheBenchmarks) {
  EXPECT_THAT(run(cli({"bench", "--only", "get", "--transport", "UCX", "-o", "json"})),
              shows(R"("transport": "ucx".*"name": "get")"));
}

}  // namespace
}  // namespace farside::test
