// Jobs of many ranks and many hosts. `make bench` has their times.

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "support/conformance.hpp"
#include "support/hosts.hpp"
#include "support/jobs.hpp"
#include "support/matchers.hpp"

namespace farside::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Scale, TwoHundredAndFiftySixRanksShareAHost) {
  const Command program{CONFORMANCE_RANKS, "--gtest_filter=Barrier.*"};
  const Result result = run_job(256, program);
  EXPECT_EQ(result.code, 0) << result;
  expect_every_outcome(program, result.out);
}

TEST(Scale, SixteenHostsPassTheAllToAllTests) {
  if (const auto obstacle = Hosts::obstacle()) GTEST_SKIP() << *obstacle;
  constexpr int kHosts = 16;
  const Hosts hosts(kHosts);
  const Command program{CONFORMANCE_RANKS, "--gtest_filter=*AllToAll*"};
  std::deque<Process> launchers;
  for (int host = 0; host < kHosts; ++host) {
    launchers.emplace_back(hosts.on(host) +
                               cli({"run", "--hosts", concat(kHosts), "--host-index", concat(host),
                                    "--control", Hosts::address(0) + ":7400", "--embed-control",
                                    "--job", "test", "--bind", "none", "--"}) +
                               program,
                           ProcessOptions{.deadline = std::chrono::seconds(150)});
  }
  for (Process& launcher : launchers) {
    const Result result = launcher.wait();
    EXPECT_EQ(result.code, 0) << result;
  }
  expect_every_outcome(program, launchers[0].out());
}

TEST(Scale, TheBootstrapBenchmarkTakesSimulatedHostsThroughAJob) {
  // The smaller job's hosts get all addresses, and the larger one's ask for them.
  const Result result = run(cli({"bench", "bootstrap", "--hosts", "40,2", "-o", "json"}));
  EXPECT_EQ(result.code, 0) << result;
  EXPECT_THAT(result.out, AllOf(HasSubstr(R"("hosts": 2, "ranks": 256)"),
                                HasSubstr(R"("hosts": 40, "ranks": 5120)")));
}

TEST(Scale, TheBootstrapBenchmarkRefusesWhatCannotFit) {
  EXPECT_THAT(run(cli({"bench", "bootstrap", "--hosts", "9000"})), fails(2, "limit of 1048576"));
  EXPECT_THAT(run(cli({"bench", "bootstrap", "--hosts", "8000", "--address-bytes", "30000"})),
              fails(1, "8000 hosts and their addresses"));
  EXPECT_THAT(run(cli({"bench", "-n", "3", "bootstrap"})), fails(2, "after 'bootstrap'"));
}

}  // namespace
}  // namespace farside::test
