// Runs the conformance suite as a job in every layout.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <tuple>

#include "base/settings.hpp"
#include "support/conformance.hpp"
#include "support/jobs.hpp"

namespace farside::test {
namespace {

using LayoutAndRanks = std::tuple<std::string, int>;

const LayoutAndRanks kJobs[] = {
    {"SharedMemory", 1}, {"SharedMemory", 2}, {"SharedMemory", 3}, {"SharedMemory", 5},
    {"Tcp", 1},          {"Tcp", 2},          {"Tcp", 3},          {"Tcp", 5},
    {"TcpPlain", 3},     {"Ucx", 2},          {"Ucx", 3},          {"Ucx", 5},
    {"UcxNative", 2},    {"UcxNative", 3},    {"TwoAgents", 2},    {"TwoAgents", 3},
    {"TwoAgents", 5},    {"Large", 5},        {"LargeTcp", 5},     {"LargeUcx", 3}};

class Conformance : public testing::TestWithParam<LayoutAndRanks> {
 protected:
  static void expect_to_pass(const Command& program) {
    const auto& [layout, ranks] = GetParam();
    const Result result =
        (layout == "TwoAgents" || layout == "Large" ? run_job_on_two_agents : run_job)(
            ranks, program,
            {.variables = variables_of_layout(layout), .deadline = std::chrono::minutes(5)});
    EXPECT_EQ(result.code, 0) << result;
    expect_every_outcome(program, result.out);
    EXPECT_THAT(result.out, testing::Not(testing::HasSubstr("UCX "))) << "UCX has complained";
    EXPECT_EQ(result.err, "");
  }
};

/// `make test-threads` names that of another build.
std::string ranks_program() {
  return text_setting("CONFORMANCE_RANKS").value_or(CONFORMANCE_RANKS);
}

TEST_P(Conformance, OneThread) { expect_to_pass({ranks_program()}); }

TEST_P(Conformance, SeveralThreads) { expect_to_pass({ranks_program(), "--threads"}); }

INSTANTIATE_TEST_SUITE_P(, Conformance, testing::ValuesIn(kJobs), [](const auto& test) {
  return std::get<0>(test.param) + std::to_string(std::get<1>(test.param));
});

}  // namespace
}  // namespace farside::test
