// The ways in which a job ends, under one agent and under two.

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <csignal>

#include "base/text.hpp"
#include "support/jobs.hpp"
#include "support/matchers.hpp"
#include "support/temp_folder.hpp"

namespace farside::test {
namespace {

class Ending : public testing::TestWithParam<int> {
 protected:
  static Result play(const std::string& steps) {
    return GetParam() == 1 ? run_job(4, puppet(steps)) : run_job_on_two_agents(4, puppet(steps));
  }

  /// Each launcher prints the same one line, and nothing else is printed.
  static void expect_failure(const Result& result, int code, const std::string& pattern) {
    EXPECT_THAT(result, exits(code));
    const std::vector<std::string> lines = sorted_lines(result.err);
    EXPECT_EQ(lines.size(), GetParam()) << result;
    EXPECT_THAT(lines, testing::Each(ContainsRegex("^farside: " + pattern)));
  }

  static std::string rank(int number) {
    return "rank " + std::to_string(number) + R"( \(.+, pid [0-9]+\))";
  }
};

TEST_P(Ending, ExitGivesItsCodeAndFlushesEveryRank) {
  const Result result =
      play("hold_output join setup buffer=kept barrier 3:exit=7 0:compute 1:idle barrier");
  EXPECT_THAT(result, fails(7, "^$"));
  EXPECT_THAT(sorted_lines(result.out), ElementsAre("0 kept", "1 kept", "2 kept", "3 kept"));
}

TEST_P(Ending, ExitWithZeroIsASuccess) {
  EXPECT_THAT(play("join setup barrier 1:exit=0 barrier"), fails(0, "^$"));
}

TEST_P(Ending, ACrashIsNamed) {
  expect_failure(play("join setup barrier 2:raise=11 barrier"), 128 + 11,
                 rank(2) + R"( was killed by signal 11 \(Segmentation fault\))");
}

TEST_P(Ending, ACrashLosesNoLineThatARankHasPrinted) {
  // Rank 1 is stopped, so it is killed with no chance to flush. The ranks meet at the control
  // service: rank 1 may leave a barrier() before it has sent its step to the other host.
  const Result result = play(concat(
      "buffer=before join buffer=after meet=printed,60000 1:raise=", SIGSTOP, " 2:raise=11 idle"));
  EXPECT_THAT(result, exits(128 + 11));
  EXPECT_EQ(occurrences(result.out, " before\n"), 4);
  EXPECT_EQ(occurrences(result.out, " after\n"), 4);
}

TEST_P(Ending, AnEarlyExitGivesItsCode) {
  expect_failure(play("join setup barrier 1:return=9 barrier"), 9, rank(1) + " exited with code 9");
}

TEST_P(Ending, LeavingWithoutFinishIsAFailure) {
  expect_failure(play("join setup barrier 3:return=0 barrier"), 1,
                 rank(3) + ".* without calling finish");
}

TEST_P(Ending, LeavingWithoutJoiningIsAFailure) {
  expect_failure(play("3:return=0 join"), 1, rank(3) + ".* without joining");
}

TEST_P(Ending, DestroyingTheJobIsAFailure) {
  expect_failure(play("join setup barrier 1:drop 1:idle barrier"), 1,
                 rank(1) + ": destroyed its Job");
}

TEST_P(Ending, AnUncaughtErrorIsTheJobsMessage) {
  expect_failure(play("join setup 2:put=9 barrier"), 1, rank(2) + ": .*rank 9");
}

TEST_P(Ending, AHandlerThatThrowsIsNamed) {
  expect_failure(play("join setup 0:throw_at=3 serve"), 1, rank(3) + ": .*thrower.*out of cheese");
}

TEST_P(Ending, AnErrorAfterFinishGivesTheCode) {
  EXPECT_THAT(play("join finish 2:return=4"),
              fails(4, rank(2) + " exited with code 4 after finish"));
}

TEST_P(Ending, ABarrierTimeoutListsTheMissingAndTheJobGoesOn) {
  const Result result = play("join ?1:meet=late,100 barrier meet=late,60000 finish");
  EXPECT_THAT(result,
              shows("1 caught 10: .*control barrier 'late' timed out; missing: ranks 0,2-3"));
}

INSTANTIATE_TEST_SUITE_P(Agents, Ending, testing::Values(1, 2), testing::PrintToStringParamName());

TEST(UnderAScript, TheRanksOwnCauseCounts) {
  const Command wrapped = Command{"sh", "-c", R"("$@" 2>/dev/null; true)", "sh"};
  EXPECT_THAT(run_job(2, wrapped + puppet("join barrier 1:raise=11 barrier")),
              fails(128 + 11, "rank 1 .* killed by signal 11"));
}

TEST(BlockedOutput, KeepsNoSignalFromEndingTheLauncher) {
  // With ranks that are still writing, and with ranks that have gone.
  for (const char* program : {"yes", "head -c 100000 /dev/zero; sleep 0.2; echo gone >&2"}) {
    const TempFolder folder;
    const std::string pipe = folder.file("pipe");
    ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
    const Fd unread(open(pipe.c_str(), O_RDWR | O_CLOEXEC));
    Process launcher(Command{"sh", "-c", R"(exec "$@" >"$0")", pipe} + launch(1) + shell(program));
    ASSERT_TRUE(eventually([&] {
      pollfd entry{unread.get(), POLLOUT};
      return poll(&entry, 1, 0) == 0;
    }));
    if (program != std::string("yes")) {
      ASSERT_TRUE(launcher.prints("gone"));
    }
    launcher.signal(SIGTERM);
    EXPECT_NE(launcher.wait().code, -1) << program;
  }
}

}  // namespace
}  // namespace farside::test
