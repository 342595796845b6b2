// The ways in which a job can start.

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>

#include "base/text.hpp"
#include "support/jobs.hpp"
#include "support/matchers.hpp"
#include "support/temp_folder.hpp"

namespace farside::test {
namespace {

TEST(Starting, AProgramAloneIsAJobOfOne) {
  EXPECT_THAT(run(puppet("join size setup call=0 meet=a,60000 finish")), shows("^0 of 1\n$"));
}

TEST(Starting, RanksOfOtherLaunchersShareASpawnedAgent) {
  const std::array<std::pair<const char*, const char*>, 4> launchers{
      {{"FARSIDE_RANK", "FARSIDE_SIZE"},
       {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
       {"PMI_RANK", "PMI_SIZE"},
       {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};
  for (const auto& [rank_variable, size_variable] : launchers) {
    std::deque<Process> ranks;
    for (int rank = 0; rank < 3; ++rank) {
      ranks.emplace_back(
          puppet("join size barrier finish"),
          ProcessOptions{{concat(rank_variable, '=', rank), concat(size_variable, "=3"),
                          concat("FARSIDE_JOB=", rank_variable, getpid())}});
    }
    for (int rank = 0; rank < 3; ++rank) {
      EXPECT_THAT(ranks[rank].wait(), shows(concat(rank, " of 3"))) << rank_variable;
    }
  }
}

TEST(Starting, HostsAndTheControlServiceComeInAnyOrder) {
  constexpr int kControl = 2;
  std::array order{0, 1, kControl};
  do {
    const FreePort port;
    std::optional<ControlService> control;
    std::deque<Process> hosts;
    for (const int part : order) {
      if (part == kControl) {
        control.emplace(port);
      } else {
        hosts.emplace_back(host_of(port, part, 2, 2) + Command{"--metrics", "127.0.0.1:0"} +
                           puppet("join size barrier finish"));
        ASSERT_TRUE(hosts.back().prints("metrics at"));
      }
    }
    for (Process& host : hosts) EXPECT_THAT(host.wait(), shows("of 4"));
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST(Starting, TheHostThatEmbedsTheServiceMayComeLast) {
  const FreePort port;
  const Command rest =
      Command{"--embed-control", "--metrics", "127.0.0.1:0"} + puppet("join size finish");
  Process second(cli({"run", "--hosts", "2", "--control", port.address(), "--job", "test"}) + rest,
                 {{"JOB_COMPLETION_INDEX=1"}});
  ASSERT_TRUE(second.prints("metrics at"));
  EXPECT_THAT(run(host_of(port, 0, 2, 1) + rest), shows("0 of 2"));
  EXPECT_THAT(second.wait(), shows("1 of 2"));
}

TEST(Starting, HostsMayHaveDifferentNumbersOfRanks) {
  const FreePort port;
  const Command rest = Command{"--embed-control",
                               "--tag-output",
                               "--bind",
                               "none",
                               "sh",
                               "-c",
                               R"(echo $FARSIDE_RANK/$FARSIDE_SIZE; exec "$@")",
                               "sh"} +
                       puppet("join setup rounds=1 size finish");
  Process last(host_of(port, 2, 3, 2) + rest);
  Process middle(host_of(port, 1, 3, 1) + rest);
  EXPECT_THAT(run(host_of(port, 0, 3, 3) + rest), shows("2 of 6"));
  EXPECT_THAT(sorted_lines(middle.wait().out), ElementsAre("[3] 3 of 6", "[3] 3/6"));
  EXPECT_THAT(sorted_lines(last.wait().out),
              ElementsAre("[4] 4 of 6", "[4] 4/6", "[5] 5 of 6", "[5] 5/6"));
}

TEST(Starting, OneServiceRunsManyJobsAndNumbersTheirAttempts) {
  const FreePort port;
  ControlService control(port);
  const TempFolder folder;
  std::deque<Process> jobs;
  for (const char* name : {"a", "b", "c"}) {
    jobs.emplace_back(launch(2, {"--control", port.address(), "--job", name}) +
                      puppet("join ready await=" + folder.file("go") + " meet=same,60000 finish"));
  }
  for (Process& job : jobs) ASSERT_TRUE(job.prints("ready", 2));
  folder.write("go", "");
  for (Process& job : jobs) EXPECT_THAT(job.wait(), exits(0));
  EXPECT_THAT(run(launch(1, {"--control", port.address(), "--job", "b"}) + puppet("join finish")),
              exits(0));
  EXPECT_TRUE(control.prints("job 'b' attempt 2 ended: finished")) << control.err();
}

TEST(Starting, ATokenIsMadeOnceAndIsPrivate) {
  namespace fs = std::filesystem;
  const TempFolder home;
  ASSERT_THAT(run_job(1, puppet("join finish"), {{"XDG_CONFIG_HOME=" + home.path().string()}}),
              exits(0));
  EXPECT_EQ(fs::status(home.file("farside/token")).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST(Starting, AProxySettingDoesNotDivertTheAgent) {
  const FreePort nothing;
  EXPECT_THAT(run_job(1, puppet("join finish"),
                      {{"grpc_proxy=http://" + nothing.address(), "no_proxy=", "no_grpc_proxy="}}),
              exits(0));
}

}  // namespace
}  // namespace farside::test
