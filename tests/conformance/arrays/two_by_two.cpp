// The layout in which every rank contends with both a near rank and far ones.

#include <gtest/gtest.h>

#include "support/conformance.hpp"
#include "support/jobs.hpp"

namespace farside::test {
namespace {

TEST(Contention, TwoAgentsWithTwoRanksEach) {
  for (const Command& flags : {Command{}, Command{"--threads"}}) {
    const Command program =
        Command{CONFORMANCE_RANKS, "--gtest_filter=Contention.*:Mutex.*"} + flags;
    const Result result = run_job_on_two_agents(4, program);
    EXPECT_EQ(result.code, 0) << result;
    expect_every_outcome(program, result.out);
    EXPECT_GT(occurrences(result.out, "Contention."), 0U) << result;
  }
}

}  // namespace
}  // namespace farside::test
