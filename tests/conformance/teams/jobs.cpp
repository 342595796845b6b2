#include "support/jobs.hpp"
#include "support/conformance.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

namespace farside::test {
namespace {

using testing::HasSubstr;

TEST(TeamsAcrossHosts, PassOnThreeHostsOfTwoRanks) {
  const FreePort port;
  const Command program{CONFORMANCE_RANKS, "--gtest_filter=Teams.*:Collectives.*:Groups.*"};
  std::deque<Process> hosts;
  for (int index = 0; index < 3; ++index) {
    hosts.emplace_back(
        host_of(port, index, 3, 2) + Command{"--embed-control", "--bind", "none", "--"} + program,
        ProcessOptions{.deadline = std::chrono::minutes(3)});
  }
  for (Process& host : hosts) EXPECT_EQ(host.wait().code, 0) << host.err();
  expect_every_outcome(program, hosts.front().out());
}

TEST(WaitForEnd, TellsAFinishFromAnExitFromALostRank) {
  for (const auto run : {run_job, run_job_on_two_agents}) {
    for (const auto& [story, code, line] : {std::tuple{"finish", 0, "orderly, code 0, rank -1\n"},
                                            std::tuple{"exit", 7, "orderly, code 7, rank 1\n"},
                                            std::tuple{"die", 137, "lost, code 137, rank 1\n"}}) {
      const Result result = run(2, {ENDING, story}, {});
      EXPECT_EQ(result.code, code) << result;
      EXPECT_EQ(result.out, line) << result;
    }
  }
}

TEST(KeptMessages, PastTheLimitFailTheJobByName) {
  const Result result = run_job(2, {ENDING, "kept"}, {.variables = {"FARSIDE_KEPT_BYTES= 1 mib"}});
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.err, HasSubstr("opcode 5 ('bulk')"));
  EXPECT_THAT(result.err, HasSubstr("(1.0 MiB); receive them, or raise FARSIDE_KEPT_BYTES"));
  EXPECT_EQ(run_job(2, {ENDING, "kept"}).out, "0 bytes\n");
}

TEST(NonBlockingCollectives, ThatDoNotMatchAndAreNeverWaitedForFailInFinish) {
  for (const auto& [story, text] :
       {std::pair{"lonely", "by only some members"}, std::pair{"unlike", "by only some members"},
        std::pair{"dropped", "another started something else"}}) {
    const Result result = run_job(2, {ENDING, story});
    EXPECT_EQ(result.code, 1) << result;
    EXPECT_THAT(result.err, HasSubstr(text));
  }
}

TEST(KeptMessages, DoNotIncludeTheAwaitedOne) {
  const Result result = run_job(2, {ENDING, "awaited"}, {.variables = {"FARSIDE_KEPT_BYTES=1M"}});
  EXPECT_EQ(result.code, 0) << result;
  EXPECT_EQ(result.out, "3145728 bytes\n");
}

TEST(Finish, DeletesAllAttributesNewestFirstAndReportsTheFirstError) {
  const Result result = run_job(2, {ENDING, "attributes"});
  EXPECT_EQ(result.code, 0) << result;
  EXPECT_EQ(result.out, "6 4 2 error 3\n");
}

TEST(Collectives, ThatDifferFailTheJobWithOneMessage) {
  const Result result = run_job(2, {ENDING, "mismatch"});
  EXPECT_EQ(result.code, 1);
  EXPECT_EQ(occurrences(result.err,
                        "in collective call 1 of the job, rank 0 called all_reduce of 4 bytes (Sum "
                        "on int32) where rank 1 called all_reduce of 8 bytes"),
            1)
      << result;
}

TEST(Collectives, AnOperationThatThrowsFailsTheJob) {
  const Result result = run_job(2, {ENDING, "throw"});
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.err, HasSubstr("a reduction's operation threw: no sum"));
}

TEST(AFailedJob, CanBeCaughtAroundAGuardedMutex) {
  const Result result = run_job(2, {ENDING, "guard"});
  EXPECT_EQ(result.code, 137) << result;
  EXPECT_EQ(result.out, "caught the failure of rank 1\n");
}

}  // namespace
}  // namespace farside::test
