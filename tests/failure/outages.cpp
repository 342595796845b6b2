// Hosts, links and the control service fail, or only seem to.

#include <sched.h>

#include "scene.hpp"

namespace farside::test {
namespace {

class HostIsCutOff : public OnHosts {
 protected:
  void expect_both_sides_to_end(Clock::time_point start) {
    for (const int host : {0, 1, 3}) {
      EXPECT_THAT(launchers[host].wait(),
                  fails(1, R"(^farside: lost the agent of ranks 4-5 \(node2\): no heartbeat.*)"));
    }
    EXPECT_THAT(launchers[2].wait(), fails(1, "no heartbeat has come to node2"));
    expect_within(host_timeout() + 5s, start);
    EXPECT_THAT(run(admin({"why", "test"})), shows(R"(lost the agent of ranks 4-5 \(node2\))"));
  }
};

TEST_F(HostIsCutOff, InMidTransfer) {
  build(4);
  start("join setup rounds=1 ready churn=" + folder.file("never"), short_timeout());
  ASSERT_TRUE(all_say("ready"));
  hosts->lose_packets(2, 100);
  expect_both_sides_to_end(Clock::now());
}

// A connection to it then fails long before its silence counts.
TEST_F(HostIsCutOff, WhenItsLinkGoesDownBeforeAPeerConnects) {
  build(4);
  start("join setup ready" + await("cut") + "1:call=5 5:call=1 barrier",
        stated_bounds() ? Command{} : Command{"--host-timeout", "6s"});
  ASSERT_TRUE(all_say("ready"));
  hosts->unplug(2);
  const auto start = Clock::now();
  folder.write("cut", "");
  expect_both_sides_to_end(stated_bounds() ? start : start + 4s);
}

class NoFalseDeath : public OnHosts {
 protected:
  void start_churning(const Command& flags) {
    build(2);
    start("join setup rounds=1 ready churn=" + folder.file("stop") + " finish", flags);
    ASSERT_TRUE(all_say("ready"));
  }

  void expect_success() {
    folder.write("stop", "");
    for (Process& launcher : launchers) EXPECT_THAT(launcher.wait(), fails(0, "^$"));
  }

  static void outlast_the_timeout() { std::this_thread::sleep_for(stated_bounds() ? 30s : 3s); }
};

TEST_F(NoFalseDeath, OfAStoppedRank) {
  start_churning(short_timeout());
  const pid_t rank = pid_of(launchers[1], 2);
  stop_process(rank);
  outlast_the_timeout();
  kill(rank, SIGCONT);
  expect_success();
}

TEST_F(NoFalseDeath, OfAJobThatIsSuspendedAsAWhole) {
  start_churning(short_timeout());
  for (const Process& launcher : launchers) kill(-launcher.pid(), SIGSTOP);
  outlast_the_timeout();
  for (const Process& launcher : launchers) kill(-launcher.pid(), SIGCONT);
  expect_success();
}

TEST_F(NoFalseDeath, OnALinkThatLosesOnePacketInTwenty) {
  build(2);
  hosts->lose_packets(1, 5);
  start("join setup ready churn=" + folder.file("stop") + " meet=end,120000 finish");
  ASSERT_TRUE(all_say("ready"));
  if (stated_bounds()) outlast_the_timeout();
  EXPECT_TRUE(eventually([&] { return hosts->packets_lost(1) >= 20; }));
  expect_success();
}

TEST_F(NoFalseDeath, OnAnOverloadedCore) {
  build(2);
  const Command one_core{"taskset", "--cpu-list", concat(sched_getcpu())};
  for (int host = 0; host < 2; ++host) {
    launchers.emplace_back(one_core + launcher_on(host, 4) + short_timeout() +
                           puppet("join setup ready churn=" + folder.file("stop") + " finish"));
  }
  ASSERT_TRUE(all_say("ready"));
  {
    const Process hogs(one_core + launch(16) + puppet("compute"));
    outlast_the_timeout();
  }
  expect_success();
}

class ControlServiceIsKilled : public OnHosts {
 protected:
  void kill_control() {
    control.reset();
    ++outages_;
    for (Process& launcher : launchers) ASSERT_TRUE(launcher.prints("the job goes on", outages_));
  }

  void restart_control() {
    start_control();
    for (Process& launcher : launchers) ASSERT_TRUE(launcher.prints("is back", outages_));
  }

 private:
  std::size_t outages_ = 0;
};

TEST_F(ControlServiceIsKilled, AndTheJobGoesOnAndFindsItsStateAgain) {
  build(2);
  start(
      "join setup 1:enter=kept 2:enter=kept 0:enter=left 0:leave=left meet=first,60000 ready "
      "3:await=" +
      folder.file("killed") +
      " barrier rounds=20 say=worked "
      "3:enter=kept meet=second,170000 0:members=kept 0:members=left say=met" +
      await("seen") + "finish");
  ASSERT_TRUE(all_say("ready"));
  kill_control();
  folder.write("killed", "");
  ASSERT_TRUE(all_say("worked"));
  if (stated_bounds()) std::this_thread::sleep_for(1min);
  EXPECT_THAT(launchers[0].out(), Not(HasSubstr("met")));

  restart_control();
  ASSERT_TRUE(all_say("met"));
  EXPECT_THAT(launchers[0].out(), AllOf(HasSubstr("kept has 1 2 3."), HasSubstr("left has.")));
  EXPECT_THAT(run(admin({"status", "test"})), shows("attempt 1: running .* 4 ranks on 2 hosts"));
  folder.write("seen", "");
  for (Process& launcher : launchers) EXPECT_THAT(launcher.wait(), exits(0));
  EXPECT_TRUE(control->prints("attempt 1 ended: finished")) << control->err();
}

TEST_F(ControlServiceIsKilled, AgainAndAgainAndEachBarrierPassesOnce) {
  build(3);
  start("join setup march=" + folder.file("stop") + " finish");
  for (int outage = 0; outage < 5; ++outage) {
    ASSERT_TRUE(launchers[0].prints("stepped", occurrences(launchers[0].out(), "stepped") + 1));
    kill_control();
    restart_control();
  }
  folder.write("stop", "");
  for (Process& launcher : launchers) EXPECT_THAT(launcher.wait(), exits(0));
}

TEST_F(ControlServiceIsKilled, AndARankThatDiesMeanwhileEndsTheJob) {
  build(4);
  start("join setup ready 0:idle barrier", short_timeout());
  ASSERT_TRUE(all_say("ready"));
  kill_control();
  const pid_t victim = pid_of(launchers[1], 2);
  const auto start = Clock::now();
  kill(victim, SIGKILL);
  for (int rank = 0; rank < 8; ++rank) {
    const pid_t pid = pid_of(launchers[rank / 2], rank);
    EXPECT_TRUE(eventually([&] { return !alive(pid); }));
  }
  expect_within(1s, start);
  for (Process& launcher : launchers) {
    EXPECT_THAT(launcher.wait(), fails(128 + SIGKILL, concat(R"(rank 2 \(node1, pid )", victim)));
  }
}

TEST_F(ControlServiceIsKilled, AndTheJobFinishesWithoutIt) {
  build(2);
  start("join setup ready" + await("killed") + "rounds=1 finish", short_timeout());
  ASSERT_TRUE(all_say("ready"));
  kill_control();
  folder.write("killed", "");
  for (Process& launcher : launchers) EXPECT_THAT(launcher.wait(), exits(0));
}

using EarlierAttempt = OnHosts;

TEST_F(EarlierAttempt, WakesUpIsRefusedAndWritesNothing) {
  build(3);
  // Rank 1 of both attempts listens at one address, and rank 3 has not yet connected to it.
  const auto attempt = [&](int host, int index, const std::string& steps) {
    return hosts->on(host) +
           cli({"run", "--hosts", "2", "--host-index", concat(index), "--control", address, "--job",
                "test", "--bind", "none", "-n", "2", "--metrics", "127.0.0.1:9402"}) +
           short_timeout() +
           Command{"sh", "-c",
                   R"([ $FARSIDE_RANK = 1 ] && export UCX_TCP_PORT_RANGE=7001; exec "$@")", "sh"} +
           puppet("join setup ready " + steps);
  };
  Process old_first(attempt(0, 0, "idle"));
  Process sleeper(attempt(1, 1, "2:idle" + await("wake") + "put=1 flush"));
  ASSERT_TRUE(sleeper.prints("ready", 2));
  stop_process(sleeper.pid());
  ASSERT_THAT(old_first.wait(), fails(1, "lost the agent of ranks 2-3"));

  const std::string steps = await("look") + "barrier peek finish";
  launchers.emplace_back(attempt(0, 0, steps));
  launchers.emplace_back(attempt(2, 1, steps));
  ASSERT_TRUE(all_say("ready"));
  folder.write("wake", "");
  once(hosts->on(0) + fetch("http://127.0.0.1:9402/metrics"),
       shows(R"(farside_refused_handshakes_total[^}]*rank="1"\} [1-9])"));
  sleeper.signal(SIGCONT);
  EXPECT_THAT(sleeper.wait(), fails(1, "lost the agent of ranks"));
  folder.write("look", "");
  EXPECT_THAT(launchers[0].wait(), AllOf(shows("1 holds 0"), fails(0, "^$")));
  EXPECT_THAT(launchers[1].wait(), fails(0, "^$"));
  EXPECT_THAT(run(admin({"why", "test"})), shows("attempt 2: finished"));
}

}  // namespace
}  // namespace farside::test
