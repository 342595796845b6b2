// Slips in a rank's own program, and what the job's message and metrics make of them.

#include <fstream>

#include "scene.hpp"

namespace farside::test {
namespace {

TEST(AForkedChild, GetsAnErrorFromEveryCallAndLeavesTheJobAlone) {
  for (const std::string transport : {"auto", "tcp", "ucx"}) {
    const Result result =
        run_job(2,
                puppet("join setup 0:fork=barrier 0:fork=put=1 0:fork=call=1 0:fork=finish "
                       "0:fork=exit=3 barrier peek rounds=1 finish"),
                {{"FARSIDE_TRANSPORT=" + transport}});
    EXPECT_THAT(result, AllOf(shows("1 holds 0"), shows("caught 7: .*barrier in a forked child")));
    EXPECT_EQ(occurrences(result.out, " in a forked child of the rank"), 5U) << result;
  }
}

TEST(ACrash, InsideAHandlerNamesIt) {
  EXPECT_THAT(run_job(2, puppet("join setup 0:crash_at=1 serve")),
              fails(128 + SIGSEGV, "rank 1 .* by signal 11 .* in handler 'crasher'\n"));
}

TEST(AnUncaughtException, IsQuotedOnEveryHost) {
  const Result result = run_job_on_two_agents(2, puppet("join 1:throw=no_cheese barrier"));
  EXPECT_THAT(result, exits(128 + SIGABRT));
  EXPECT_EQ(occurrences(result.err, "(Aborted) after an uncaught std::runtime_error: no_cheese\n"),
            2U)
      << result;
}

TEST(RunningOutOf, MappingsNamesTheirLimit) {
  EXPECT_THAT(run_job(1, puppet("join use_up_mappings ?hoard finish")),
              shows(R"(caught 9: .*cannot map .*\(sysctl vm.max_map_count\) is [0-9]+)"));
}

TEST(AJobThatHangs, ShowsItsWaitAndItsCollectivesOnTheControlService) {
  const FreePort port;
  const FreePort metrics;
  const ControlService control(port, {"--metrics", metrics.address()});
  const Process job(launch(2, {"--control", port.address()}) + puppet("join sum 1:idle barrier"));
  std::string token;
  std::ifstream(config_home() + "/farside/token") >> token;
  const auto has_series = [&](const std::string& pattern) {
    return testing::Value(metrics.http_get("/metrics", token),
                          ContainsRegex("farside_control_job_" + pattern));
  };
  EXPECT_TRUE(eventually([&] { return has_series("wait_seconds_total[^\n]*barrier\"} [1-9]"); }))
      << metrics.http_get();
  EXPECT_TRUE(has_series("operations_total[^\n]*\"collective\"[^\n]*} 2\n"));
  EXPECT_TRUE(has_series("operation_bytes_total[^\n]*\"collective\"[^\n]*} 16\n"));
}

class WithAServiceThatFails : public WithService {
 protected:
  void start_and_await_ready(const std::string& steps) {
    start(steps, 1, {{"FARSIDE_JOIN_TIMEOUT=4s", "FARSIDE_HOST_TIMEOUT=2s"}});
    for (Process& launcher : launchers) ASSERT_TRUE(launcher.prints("ready")) << launcher.err();
  }
};

TEST_F(WithAServiceThatFails, TheFirstAllocationNeedsNone) {
  start_and_await_ready("join ready" + await("killed") + "setup rounds=1 finish");
  control.reset();
  folder.write("killed", "");
  for (Process& launcher : launchers) EXPECT_THAT(launcher.wait(), exits(0));
}

TEST_F(WithAServiceThatFails, CallsThatNeedItGiveUpAndLeaveNoTrace) {
  start_and_await_ready("join setup ready" + await("stopped") + "?0:enter=late ?expose=words" +
                        await("back") + "members=late expose=words enter=late finish");
  stop_process(control->pid());
  folder.write("stopped", "");
  ASSERT_TRUE(launchers[0].prints("caught 12", 2)) << launchers[0].wait();
  ASSERT_TRUE(launchers[1].prints("caught 12"));
  control->signal(SIGCONT);
  folder.write("back", "");
  EXPECT_THAT(launchers[0].wait(),
              AllOf(shows("group 'late' has had no answer from the control service for 4s"),
                    shows("expose has had no answer"), shows("0 late has\\.")));
  EXPECT_THAT(launchers[1].wait(), exits(0));
}

using AnOutage = OnHosts;

// TCP's next retransmission comes only after the time-out. The stated lengths also outlast the
// keepalive probes of gRPC and of UCX.
TEST_F(AnOutage, ThatIsShorterThanTheHostTimeoutEndsNothing) {
  build(2);
  start("join setup rounds=1 ready" + await("healed") + "rounds=1 finish",
        {"--host-timeout", stated_bounds() ? "50s" : "24s"});
  ASSERT_TRUE(all_say("ready"));
  hosts->lose_packets(1, 100);
  std::this_thread::sleep_for(stated_bounds() ? 40s : 14s);
  hosts->lose_no_packets();
  // Until the time-out would have come.
  std::this_thread::sleep_for(stated_bounds() ? 12s : 11s);
  folder.write("healed", "");
  for (Process& launcher : launchers) EXPECT_THAT(launcher.wait(), exits(0));
}

}  // namespace
}  // namespace farside::test
