// farside control --state-dir.

#include <filesystem>

#include "scene.hpp"

namespace farside::test {
namespace {

class StateDir : public WithService {
 protected:
  /// Destroying the one before kills it with SIGKILL.
  void restart(const Command& flags = {}) {
    control.emplace(port, Command{"--state-dir", folder.file("state")} + flags);
  }
};

TEST_F(StateDir, KeepsDiagnosesAndAttemptNumbersThroughASigkill) {
  restart();
  start("join setup ready 3:idle barrier");
  once(admin({"why", "test"}), shows("ranks 0-2 have waited"));
  kill(pid_of(launchers[1], 3), SIGKILL);
  ASSERT_TRUE(control->prints("attempt 1 ended"));
  const Result before = run(admin({"why", "test"}));
  ASSERT_THAT(before, shows("killed by signal 9.*at that moment"));

  restart();
  EXPECT_EQ(run(admin({"why", "test"})).out, before.out);
  ASSERT_THAT(run(job_named("test") + puppet("join finish")), exits(0));
  EXPECT_THAT(run(admin({"why", "test"})), shows("attempt 2: finished"));
  EXPECT_EQ(run(admin({"why", "test", "--attempt", "1"})).out, before.out);
}

TEST_F(StateDir, KeepsOnlyTheLatest) {
  restart({"--keep-jobs", "2"});
  for (const char* name : {"a", "b", "c"}) {
    ASSERT_THAT(run(job_named(name) + puppet("join finish")), exits(0));
  }
  ASSERT_TRUE(control->prints("ended", 3));
  restart();
  EXPECT_THAT(run(admin({"jobs", "--all"})), shows("^NAME[^\n]*\nc [^\n]*\nb [^\n]*\n$"));
}

TEST_F(StateDir, ShowsNothingThatAPowerCutWouldUndo) {
  const TempFolder disk;
  control.emplace(
      port, Command{"--state-dir", folder.file("state")},
      ProcessOptions{{"LD_PRELOAD=" FAKE_DISK_LIBRARY, "FAKE_DISK=" + disk.path().string()}});
  disk.write("busy", "");
  Process job(job_named("a") + puppet("join ready" + await("go") + "meet=a,60000 say=passed idle"));
  ASSERT_TRUE(job.prints("ready"));
  Process watch(admin({"watch"}));
  Process jobs(admin({"jobs"}));
  // These take longer than the two would, and show that jobs do not wait for the disk.
  folder.write("go", "");
  ASSERT_TRUE(job.prints("passed"));
  ASSERT_TRUE(
      launchers.emplace_back(job_named("b") + puppet("join setup ready idle")).prints("ready"));
  EXPECT_EQ(watch.out() + jobs.out(), "");

  std::filesystem::remove(disk.file("busy"));
  EXPECT_THAT(jobs.wait(), shows("running"));
  EXPECT_TRUE(watch.prints("running"));
  // Its agent cannot let the attempt end, so only its outcome is there to keep.
  stop_process(job.pid());
  ASSERT_THAT(run(admin({"abort", "a"})), exits(0));
  control.emplace(port, Command{"--state-dir", disk.path()});
  EXPECT_THAT(run(admin({"why", "a"})), shows("attempt 1: failed.*aborted"));
}

TEST_F(StateDir, ThatCannotBeWrittenIsReportedAndCaughtUpWith) {
  const FreePort metrics;
  const auto limit_files = [&](const char* limit) {
    ASSERT_THAT(run({"prlimit", "--pid", concat(control->pid()), limit}), exits(0));
  };
  restart({"--metrics", metrics.address()});
  EXPECT_THAT(run(admin({"doctor"})), shows("history +ok"));
  limit_files("--fsize=2000:");
  for (const char* name : {"a", "b"}) {
    ASSERT_THAT(run(job_named(name) + puppet("join finish")), exits(0));
  }
  EXPECT_THAT(run(admin({"jobs", "--all"})), shows("\nb .*\na "));
  const Result report = run(admin({"doctor"}));
  EXPECT_EQ(report.code, 1);
  EXPECT_THAT(report.out,
              ContainsRegex(R"(history +failed .*\(ulimit -f\) is 2000 .* 2 attempts)"));
  EXPECT_THAT(metrics.http_get(), AllOf(HasSubstr("\nfarside_control_history_failing 1\n"),
                                        HasSubstr("history_unwritten_attempts 2\n")));

  limit_files("--fsize=unlimited:");
  ASSERT_TRUE(control->prints("the history is written again"));
  EXPECT_THAT(metrics.http_get(), HasSubstr("\nfarside_control_history_failing 0\n"));
  control.reset();
  // It also starts like that, and has all that was written.
  Process limited(Command{"prlimit", "--fsize=2000"} + cli({"control", "--listen", port.address(),
                                                            "--state-dir", folder.file("state")}));
  ASSERT_TRUE(limited.prints("listening on")) << limited.err();
  EXPECT_THAT(limited.err(), HasSubstr("attempts are kept in memory"));
  EXPECT_THAT(run(admin({"jobs", "--all"})), shows("\nb [^\n]*finished.*\na [^\n]*finished"));
}

TEST_F(StateDir, ServesOneServiceAtATime) {
  restart();
  const FreePort other;
  EXPECT_THAT(
      run(cli({"control", "--listen", other.address(), "--state-dir", folder.file("state")})),
      fails(1, "another control service has it"));
}

}  // namespace
}  // namespace farside::test
