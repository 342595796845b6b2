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

struct Transport {
  std::string name;
  std::vector<std::string> variables;
  bool two_agents = false;
};

void PrintTo(const Transport& transport, std::ostream* stream) {  // NOLINT: GoogleTest's name
  *stream << transport.name;
}

const Transport kTransports[] = {
    {"SharedMemory", {}},
    {"Ucx", {"FARSIDE_TRANSPORT=ucx"}},
    {"UcxNative", {"FARSIDE_TRANSPORT=ucx", "FARSIDE_UCX_RMA=native"}},
    {"TwoAgents", {}, true},
};

class Conformance : public testing::TestWithParam<std::tuple<Transport, int>> {
 protected:
  static void expect_to_pass(const Command& program) {
    const auto& [transport, ranks] = GetParam();
    const Result result = (transport.two_agents ? run_job_on_two_agents : run_job)(
        ranks, program, {.variables = transport.variables, .deadline = std::chrono::minutes(5)});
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

INSTANTIATE_TEST_SUITE_P(
    , Conformance, testing::Combine(testing::ValuesIn(kTransports), testing::Values(1, 2, 3, 5)),
    [](const auto& test) {
      return std::get<0>(test.param).name + std::to_string(std::get<1>(test.param));
    });

}  // namespace
}  // namespace farside::test
