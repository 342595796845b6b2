#include "support/jobs.hpp"
#include "support/matchers.hpp"

namespace farside::test {
namespace {

constexpr const char* kHosting = PROGRAMS "/hosting";

TEST(Hosting, AWaitInStepsSpinsAsItsModeSaysAndThenSleeps) {
  EXPECT_THAT(run({kHosting, "steps"}), shows("^0 pauses\n1 pauses\nhandled: 1\n$"));
}

TEST(Hosting, ARequestIsImmediateInSharedMemoryOnly) {
  EXPECT_THAT(run_job(2, {kHosting, "immediacy"}), shows("immediate: 1\nimmediate: 1"));
  EXPECT_THAT(run_job(2, {kHosting, "immediacy"}, {{"FARSIDE_TRANSPORT=tcp"}}),
              shows("immediate: 0\nimmediate: 0"));
}

TEST(Hosting, OnEndHearsOfTheEndingWhileCallsThrow) {
  const Result result = run_job(2, {kHosting, "on_end"});
  EXPECT_THAT(result, exits(6));
  EXPECT_EQ(result.out, "rank 1 gave code 6\nrank 1 gave code 6\n");
}

TEST(Hosting, ABootstrapOverridesTheLaunchersVariables) {
  EXPECT_THAT(run({kHosting, "bootstrap"}, {{"PMI_RANK=3", "PMI_SIZE=4", "FARSIDE_JOB=mine"}}),
              shows("mine has 1 rank"));
}

TEST(Hosting, ABootstrapIsRefusedIfItIsMalformedOrUnderFarsideRun) {
  EXPECT_THAT(run({kHosting, "bad_bootstrap"}), fails(1, "rank 1 and hosts for 1 ranks"));
  EXPECT_THAT(run_job(2, {kHosting, "bootstrap"}), fails(1, "with mpirun"));
}

TEST(UnderAnMpiThatHasLoadedUcx, EachHearsOnlyOfItsOwnTroubles) {
  const auto play = [](const char* scene) {
    return run_job(2, {PROGRAMS "/shared_ucx", scene},
                   {{"FARSIDE_TRANSPORT=ucx", "UCX_HANDLE_ERRORS=none"}});
  };
  EXPECT_THAT(play("complains"), shows("^[^\n]*a complaint of MPI's\n$"));
  EXPECT_THAT(play("aborts"), fails(134, "rank 1 .* was killed by signal 6"));
  EXPECT_THAT(play("asserts"), fails(1, "rank 1 .*: UCX failed an assertion"));
}

}  // namespace
}  // namespace farside::test
