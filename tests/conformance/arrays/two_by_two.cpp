// The layout in which every rank contends with both a near rank and far ones.

#include <gtest/gtest.h>

#include "support/jobs.hpp"

namespace farside::test {
namespace {

TEST(Contention, TwoAgentsWithTwoRanksEach) {
  for (const Command& flags : {Command{}, Command{"--threads"}}) {
    const Result result = run_job_on_two_agents(
        4, Command{CONFORMANCE_RANKS, "--gtest_filter=Contention.*:Mutex.*"} + flags);
    EXPECT_EQ(result.code, 0) << result;
    EXPECT_GT(occurrences(result.out, "Contention."), 0U) << result;
  }
}

}  // namespace
}  // namespace farside::test
