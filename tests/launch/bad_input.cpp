// Mistakes in starting a job, each of which must be named.

#include "base/text.hpp"
#include "bootstrap/messages.hpp"
#include "support/jobs.hpp"
#include "support/matchers.hpp"
#include "support/temp_folder.hpp"

namespace farside::test {
namespace {

TEST(BadInput, AProgramThatCannotBeRun) {
  EXPECT_THAT(run_job(2, {"./no-such-program"}), fails(127, "'./no-such-program'.*not found"));
  const TempFolder folder;
  EXPECT_THAT(run_job(2, {folder.write("text", "")}), fails(126, "Permission denied"));
}

TEST(BadInput, FlagsAndVariables) {
  const std::vector<std::pair<Command, std::string>> cases{
      {{"run"}, "command is required"},
      {{"run", "-n", "0", "true"}, "--ranks"},
      {{"run", "--hosts", "2", "true"}, "--hosts needs --host-index"},
      {{"run", "--hosts", "2", "--host-index", "1", "true"}, "--hosts needs --control"},
      {{"run", "--host-index", "1", "true"}, "from 0 to 0"},
      {{"run", "--control", "node", "true"}, "--control: 'node' is not an address"},
      {{"run", "--join-timeout", "soon", "true"}, "--join-timeout: 'soon' is not a positive"},
      {{"run", "--job", std::string(300, 'x'), "true"}, "300 bytes; the limit is 253"},
      {{"agent"}, "use farside run"},
      {{"bench", "--only", "nothing"}, "nothing"},
  };
  for (const auto& [arguments, pattern] : cases)
    EXPECT_THAT(run(cli(arguments)), fails(2, pattern));
  EXPECT_THAT(run_job(1, {"true"}, {{"FARSIDE_METRICS=9400"}}),
              fails(2, "FARSIDE_METRICS: '9400'"));
  EXPECT_THAT(run(puppet("join"), {{"FARSIDE_METRICS=9400"}}), fails(1, "FARSIDE_METRICS: '9400'"));
  EXPECT_THAT(run(puppet("join"), {{"FARSIDE_SIZE=2"}}), fails(1, "but FARSIDE_RANK is not"));
  EXPECT_THAT(run(puppet("join"), {{"FARSIDE_BIN=/no/farside"}}), fails(1, "'/no/farside'"));
}

TEST(BadInput, APortInUse) {
  const FreePort port;
  port.occupy();
  const std::string pattern = port.address() + ".*already in use";
  EXPECT_THAT(run(cli({"control", "--listen", port.address()})), fails(1, pattern));
  EXPECT_THAT(run(launch(1, {"--listen", port.address()}) + Command{"true"}), fails(1, pattern));
  EXPECT_THAT(run(launch(1, {"--metrics", port.address()}) + Command{"true"}), fails(1, pattern));
}

TEST(BadInput, AWrongToken) {
  const FreePort port;
  const ControlService control(port);
  const ProcessOptions wrong{{"FARSIDE_TOKEN=guess", "FARSIDE_CONTROL=" + port.address()}};
  EXPECT_THAT(run_job(2, puppet("join"), wrong), fails(1, "the token is wrong"));
  EXPECT_THAT(run(puppet("?join"), wrong), shows("caught 11: .*the token is wrong"));
}

TEST(BadInput, AControlServiceThatIsNotThere) {
  const FreePort port;
  EXPECT_THAT(
      run(launch(1, {"--control", port.address(), "--join-timeout", "100ms"}) + puppet("join")),
      fails(1, "cannot reach the control service at " + port.address()));
}

TEST(BadInput, JoiningTwice) {
  EXPECT_THAT(run_job(1, puppet("join ?join")),
              testing::Field(&Result::out, HasSubstr("second time")));
}

TEST(BadInput, ARankTakenTwiceOnOneHost) {
  EXPECT_THAT(run_job(2, Command{"env", "FARSIDE_RANK=1"} + puppet("join")),
              fails(1, "rank 1 is taken twice"));
}

TEST(BadInput, AHostIndexTakenTwice) {
  const FreePort port;
  const ControlService control(port);
  Process first(host_of(port, 1, 2, 1) + puppet("join"));
  EXPECT_THAT(run(host_of(port, 1, 2, 1) + puppet("join")), fails(1, "index 1 is taken twice"));
  EXPECT_THAT(first.wait(), fails(1, "index 1 is taken twice"));
}

TEST(BadInput, ANameThatIsRunningLeavesThatJobAlone) {
  const FreePort port;
  const ControlService control(port);
  const TempFolder folder;
  const Command job =
      host_of(port, 0, 1, 1) + puppet("join ready await=" + folder.file("go") + " finish");
  Process first(job);
  ASSERT_TRUE(first.prints("ready"));
  EXPECT_THAT(run(job), fails(1, "'test' is already running"));
  folder.write("go", "");
  EXPECT_THAT(first.wait(), exits(0));
}

TEST(BadInput, HostsThatDisagreeOnTheSize) {
  const FreePort port;
  const ControlService control(port);
  Process first(host_of(port, 0, 2, 1) + puppet("join"));
  const auto names_both = AllOf(fails(1, R"(the job's size.*host 0 \([^)]+\) has --hosts 2)"),
                                fails(1, R"(host 1 \([^)]+\) has --hosts 3)"));
  EXPECT_THAT(run(host_of(port, 1, 3, 1) + puppet("join")), names_both);
  EXPECT_THAT(first.wait(), names_both);
}

TEST(BadInput, RanksThatDisagreeOnASetting) {
  for (const char* setting :
       {"FARSIDE_TRANSPORT=ucx", "FARSIDE_TRANSPORT=tcp", "FARSIDE_ENCRYPTION=off"}) {
    const Command program = shell(concat("[ $FARSIDE_RANK = 1 ] && export ", setting, "; exec ",
                                         puppet("").front(), " join"));
    EXPECT_THAT(run_job_on_two_agents(2, program),
                fails(1, concat("disagree on their settings.*", setting)));
  }
}

TEST(BadInput, NetworkSettings) {
  EXPECT_THAT(run(launch(1, {"--encryption", "maybe"}) + puppet("join")), fails(2, "maybe"));
  EXPECT_THAT(run_job(1, puppet("join"), {{"FARSIDE_ENCRYPTION=maybe"}}),
              fails(1, "FARSIDE_ENCRYPTION.*maybe"));
  for (const char* range : {"9-3", "70000", "a-b", "1-2-3"}) {
    EXPECT_THAT(run(launch(1, {"--port-range", range}) + puppet("join")), fails(2, range));
  }
}

TEST(BadInput, ARankOfAnotherVersion) {
  EXPECT_THAT(run_job(2, puppet(concat("0:join 1:pose=", bootstrap::kProtocolVersion))),
              fails(1, "disagree on the library's version.*'0.0.1'"));
  EXPECT_THAT(run_job(2, puppet("0:join 1:pose=0")), fails(1, "version '0.0.1' .*use one release"));
}

}  // namespace
}  // namespace farside::test
