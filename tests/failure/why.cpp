// farside why, of a job on two agents.

#include "scene.hpp"

namespace farside::test {
namespace {

class Why : public WithService {
 protected:
  void expect_why(const std::string& pattern) { once(admin({"why", "test"}), shows(pattern)); }

  /// Such as `rank 3 (node2, pid 881)`, as a pattern.
  std::string rank(int number) {
    return concat("rank ", number, R"( \([^,]+, pid )", pid_of(launchers[number / 2], number),
                  "\\)");
  }

  const std::string waited = "waited [0-9]+ m?s ";
};

TEST_F(Why, NamesARankThatComputesAndThenIsStopped) {
  start("join setup ready barrier 2:compute barrier");
  const std::string line =
      "ranks 0-1,3 have " + waited + "in barrier [0-9]+; " + rank(2) + " has not arrived: ";
  expect_why(line + "computing\n$");
  stop_process(pid_of(launchers[1], 2));
  expect_why(line + "stopped by a signal\n$");
}

TEST_F(Why, NamesTheHandlerThatARankIsStuckIn) {
  start("join setup ready 1:block_next=" + folder.file("never") + " barrier");
  expect_why("rank 1 has " + waited + "for a reply from rank 2; " + rank(2) +
             " is in handler 'blocker'");
}

TEST_F(Why, NamesTheHolderOfAMutex) {
  start("join setup ready 3:lock=1 barrier 3:idle lock=1");
  expect_why("ranks 0-2 have " + waited + "for mutex 0 of set [0-9]+ on rank 1; " + rank(3) +
             " holds it: asleep outside Farside");
}

TEST_F(Why, FindsACycleOfMutexes) {
  start("join setup 0:lock=0 3:lock=3 barrier 0:lock=3 3:lock=0 idle");
  expect_why("a cycle of waits: rank 0 -> rank 3 -> rank 0");
}

TEST_F(Why, FindsACycleOfMessagesAndABarrier) {
  start("join setup 1:receive=2 2:receive=3 barrier");
  expect_why("rank 1 has " + waited + "for a message 'work' from rank 2.*a cycle of waits: ");
}

TEST_F(Why, FindsCountsThatHaveStoppedAgreeing) {
  start("join setup 0:call=3 barrier 3:say=deaf 3:idle" + await("go") + "0:send=3 0:send=3 serve");
  ASSERT_TRUE(launchers[1].prints("deaf"));
  folder.write("go", "");
  expect_why("rank 3 has handled 1 of the 3 messages that rank 0 has sent it");
}

TEST_F(Why, BlamesOnlyTheMembersOfATeam) {
  start("join setup split ready 2:idle 1:idle 3:idle team_barrier");
  expect_why("rank 0 has " + waited +
             "in barrier 1 of the team of colour 0 from split [0-9]+ of the job; " + rank(2) +
             " has not arrived: asleep outside Farside\n");
}

TEST_F(Why, SaysWhatAWordIsToBecome) {
  start("join setup 2:watch=-4 idle");
  expect_why("rank 2 has " + waited + "for word 3 of segment 1 to become at most -4");
}

TEST_F(Why, ExplainsAControlBarrier) {
  start("join ready 1:idle meet=input,60000");
  expect_why("ranks 0,2-3 have " + waited + "in control barrier 'input'; " + rank(1) +
             " has not arrived");
}

TEST_F(Why, ExplainsAJobThatIsStillJoining) {
  start("3:idle join");
  expect_why("joining.*ranks 0-2 have " + waited + R"(in join\(\).*rank 3 .*yet to call join\(\))");
}

TEST_F(Why, SaysWhichAgentDoesNotAnswer) {
  start("join setup ready idle");
  ASSERT_TRUE(launchers[1].prints("ready", 2));
  stop_process(launchers[1].pid());
  expect_why("ranks 2-3 .* are on a host whose agent does not answer");
}

TEST_F(Why, GivesAnEndedJobsFirstFailureAndWhatEachRankWasDoing) {
  start("join setup ready 0:compute 3:idle barrier");
  expect_why("ranks 1-2 have waited");
  kill(pid_of(launchers[1], 3), SIGKILL);
  for (Process& launcher : launchers) ASSERT_THAT(launcher.wait(), exits(128 + SIGKILL));
  EXPECT_THAT(run(admin({"why", "test"})),
              AllOf(shows("failed with code 137 .*\n" + rank(3) + " was killed by signal 9"),
                    shows("at that moment: ranks 1-2 have " + waited + "in barrier"),
                    shows(rank(0) + " has not arrived: computing")));
}

TEST_F(Why, IsPrintedOnceByAJobInWhichEveryRankWaits) {
  start("join setup 0:receive=3 3:receive=0 barrier", 2,
        {.variables = {stated_bounds() ? "FARSIDE_WHY_AFTER=" : "FARSIDE_WHY_AFTER=1s"},
         .deadline = 2min});
  ASSERT_TRUE(launchers[0].prints("a cycle of waits: rank 0 -> rank 3 -> rank 0"));
  std::this_thread::sleep_for(stated_bounds() ? 20s : 1500ms);
  const std::string all = launchers[0].err() + launchers[1].err();
  EXPECT_EQ(occurrences(all, stated_bounds() ? "has waited for 1m" : "has waited for 1s"), 1)
      << all;
}

TEST_F(Why, IsPrintedOnOneHostButNotWhileARankIsOutsideFarside) {
  Process job(launch(2, {"--why-after", "100ms"}) +
              puppet("join setup ready 1:await=" + folder.file("go") + " serve"));
  ASSERT_TRUE(job.prints("ready", 2));
  std::this_thread::sleep_for(400ms);
  EXPECT_EQ(job.err(), "");
  folder.write("go", "");
  EXPECT_TRUE(job.prints("ranks 0-1 have waited")) << job.err();
}

using WithoutItsService = WithService;

TEST_F(WithoutItsService, AJobSaysThatItHangsAndThatItIsRefused) {
  start("join setup ready" + await("killed") + "!3:barrier 3:idle", 2, {{"FARSIDE_WHY_AFTER=1s"}});
  ASSERT_TRUE(launchers[0].prints("ready", 2));
  ASSERT_TRUE(launchers[1].prints("ready", 2));
  control.reset();
  folder.write("killed", "");
  EXPECT_TRUE(launchers[0].prints("or more, rank 0 in barrier")) << launchers[0].err();
  const Process stranger(cli({"control", "--listen", port.address()}), {{"FARSIDE_TOKEN=other"}});
  EXPECT_TRUE(launchers[0].prints("refuses the job")) << launchers[0].err();
}

}  // namespace
}  // namespace farside::test
