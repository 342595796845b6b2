// farside control --state-dir.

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

TEST_F(StateDir, ServesOneServiceAtATime) {
  restart();
  const FreePort other;
  EXPECT_THAT(
      run(cli({"control", "--listen", other.address(), "--state-dir", folder.file("state")})),
      fails(1, "another control service has it"));
}

}  // namespace
}  // namespace farside::test
