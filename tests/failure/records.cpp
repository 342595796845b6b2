// History, why, the metrics and watch say of a job's end what its launchers say.

#include "scene.hpp"

namespace farside::test {
namespace {

struct Ended {
  const char* name;
  const char* steps;
  /// Of the launcher of ranks 2 and 3.
  int code;
  const char* why;
  const char* label;
};

const Ended kEndings[] = {
    {"Finished", "finish", 0, "finished after", "finished"},
    {"Crashed", "3:raise=11 barrier", 139, "failed with code 139.*rank 3 .* signal 11",
     "rank_failed"},
    {"Exited", "3:exit=0 barrier", 0, "exited with code 0", "exit"},
    {"ExitedWithAnError", "3:exit=3 barrier", 3, "exited with code 3", "exit_nonzero"},
    {"FailedAfterFinish", "finish 3:return=5", 5,
     R"(failed with code 5.*rank 3 .* exited with code 5 after finish\(\))", "rank_failed"},
};

class Records : public WithService {
 protected:
  void restart() {
    control.emplace(port,
                    Command{"--state-dir", folder.file("state"), "--metrics", metrics.address()});
  }

  FreePort metrics;
};

class RecordOf : public Records, public testing::WithParamInterface<std::tuple<Ended, bool>> {};

TEST_P(RecordOf, AgreesWithTheLauncher) {
  const auto& [ended, outage] = GetParam();
  restart();
  start("join ready" + await("go") + ended.steps, 2, {{"FARSIDE_HOST_TIMEOUT=1m"}});
  for (Process& launcher : launchers) ASSERT_TRUE(launcher.prints("ready", 2));
  Process watch(admin({"watch", "test"}));
  ASSERT_TRUE(watch.prints("running"));
  if (outage) control.reset();
  folder.write("go", "");
  if (outage) {
    for (Process& launcher : launchers) ASSERT_TRUE(launcher.prints("to tell the control service"));
    restart();
  }

  EXPECT_THAT(launchers[1].wait(), exits(ended.code));
  EXPECT_THAT(watch.wait(), exits(ended.code));
  ASSERT_TRUE(control->prints("attempt 1 ended"));
  const std::string page = metrics.http_get();
  EXPECT_THAT(page, HasSubstr(concat(R"(jobs_ended_total{outcome=")", ended.label, "\"} 1\n")));
  restart();
  EXPECT_THAT(run(admin({"why", "test"})), AllOf(shows(ended.why), shows("4 ranks on 2 hosts")));
}

INSTANTIATE_TEST_SUITE_P(, RecordOf, testing::Combine(testing::ValuesIn(kEndings), testing::Bool()),
                         [](const auto& test) {
                           return concat(std::get<0>(test.param).name,
                                         std::get<1>(test.param) ? "DuringARestart" : "");
                         });

TEST_F(Records, HaveAFailureAfterFinishOfAProgramWithNoLauncher) {
  restart();
  for (const auto& [step, code] : {std::pair{"return=5", 5}, {"raise=6", 134}}) {
    ASSERT_THAT(run(puppet(concat("join finish ", step)),
                    {{"FARSIDE_JOB=test", "FARSIDE_CONTROL=" + port.address()}}),
                exits(code));
    EXPECT_THAT(run(admin({"why", "test"})), shows(concat("failed with code ", code)));
  }
}

TEST_F(Records, HaveAFailureAfterFinishThatComesWhenTheNameHasBeenUsedAgain) {
  restart();
  Process first(job_named("test") + puppet("join finish ready" + await("go") + "return=5"));
  ASSERT_TRUE(first.prints("ready"));
  ASSERT_THAT(run(job_named("test") + puppet("join finish")), exits(0));
  folder.write("go", "");
  ASSERT_THAT(first.wait(), exits(5));
  EXPECT_THAT(run(admin({"why", "test", "--attempt", "1"})), shows("failed with code 5"));
  EXPECT_THAT(run(admin({"why", "test"})), shows("attempt 2: finished"));
}

TEST_F(Records, AFailureAfterFinishEndsNoOtherRank) {
  start("join finish 3:return=5" + await("go") + "say=done");
  ASSERT_TRUE(launchers[1].prints("after finish()"));
  EXPECT_THAT(run(admin({"why", "test"})), shows("running"));
  folder.write("go", "");
  EXPECT_THAT(launchers[0].wait(), AllOf(shows("0 done"), shows("1 done")));
  EXPECT_THAT(launchers[1].wait(), AllOf(exits(5), testing::Field(&Result::out, "2 done\n")));
}

TEST_F(Records, AreNotWaitedForAfterASignal) {
  start("join ready" + await("go") + "finish", 1, {{"FARSIDE_HOST_TIMEOUT=1h"}});
  for (Process& launcher : launchers) ASSERT_TRUE(launcher.prints("ready"));
  control.reset();
  folder.write("go", "");
  ASSERT_TRUE(launchers[0].prints("to tell the control service"));
  launchers[0].signal(SIGINT);
  EXPECT_THAT(launchers[0].wait(), exits(0));
}

}  // namespace
}  // namespace farside::test
