// The commands that look at jobs and end them.

#include <google/protobuf/struct.pb.h>

#include <set>

#include "farside/v1/admin.pb.h"
#include "scene.hpp"

namespace farside::test {
namespace {

using google::protobuf::Struct;
using Admin = WithService;

TEST_F(Admin, ListsLiveJobsAndOnRequestEndedOnes) {
  start("join ready idle");
  ASSERT_THAT(run(job_named("over") + puppet("join exit=4")), exits(4));
  ASSERT_TRUE(launchers[0].prints("ready"));
  EXPECT_THAT(run(admin({"jobs"})), shows("^NAME[^\n]*\ntest +1 +running +4 +2 [^\n]*\n$"));
  const auto all = from_json<v1::ListJobsResponse>(run(admin({"jobs", "-a", "-o", "JSON"})).out);
  ASSERT_EQ(all.jobs_size(), 2);
  EXPECT_EQ(all.jobs(0).state(), v1::JOB_STATE_RUNNING);
  EXPECT_EQ(all.jobs(1).name(), "over");
  EXPECT_EQ(all.jobs(1).outcome().exit_code(), 4);
}

TEST_F(Admin, ShowsRanksTransportsMemoryAndTraffic) {
  start("join setup 0:put=1 0:put=2 flush ready idle");
  const pid_t first = pid_of(launchers[0], 0);
  EXPECT_THAT(run(admin({"status", "test"})),
              shows(concat("running .* 4 ranks on 2 hosts\n.*\n0 +[^ ]+ +", first,
                           " +1.[0-9] MiB +shm,tcp +lo +[0-9]+ +[0-9]+ B ")));
  const auto status = from_json<Struct>(run(admin({"status", "test", "-o", "json"})).out);
  const auto& ranks = status.fields().at("ranks").list_value();
  ASSERT_EQ(ranks.values_size(), 4);
  EXPECT_EQ(ranks.values(0).struct_value().fields().at("pid").number_value(), first);
}

TEST_F(Admin, RefreshesTheStatusUntilTheJobEnds) {
  start("join ready" + await("go") + "finish");
  ASSERT_TRUE(launchers[0].prints("ready"));
  Process status(admin({"status", "test", "--watch"}));
  ASSERT_TRUE(status.prints("running", 2));
  folder.write("go", "");
  EXPECT_THAT(status.wait(), shows("finished after [^\n]*\n  owner "));
}

TEST_F(Admin, WatchesAJobUntilItEnds) {
  start(await("join") + "join" + await("go") + "finish");
  Process watch(admin({"watch", "test", "-o", "json"}));
  ASSERT_TRUE(watch.prints("JOINING"));
  ASSERT_THAT(run(job_named("other") + puppet("join finish")), exits(0));
  folder.write("join", "");
  folder.write("go", "");
  const Result result = watch.wait();
  EXPECT_THAT(result, shows("JOINING.*\n.*RUNNING.*\n.*FINISHED"));
  EXPECT_EQ(sorted_lines(result.out).size(), 3);
  for (const auto& line : sorted_lines(result.out))
    EXPECT_EQ(from_json<v1::Job>(line).name(), "test");
}

TEST_F(Admin, AbortsAJobOnEveryHost) {
  start("join ready compute");
  ASSERT_TRUE(launchers[0].prints("ready"));
  EXPECT_THAT(run(admin({"abort", "test", "--attempt", "2"})), fails(1, "no attempt 2 of job"));
  const auto answer = from_json<v1::AbortJobResponse>(
      run(admin({"abort", "test", "--reason", "wrong input", "-o", "json"})).out);
  EXPECT_EQ(answer.job().outcome().cause(), v1::CAUSE_ABORTED);
  for (Process& launcher : launchers)
    EXPECT_THAT(launcher.wait(), fails(1, "aborted.*wrong input"));
  EXPECT_THAT(run(admin({"abort", "test"})), fails(1, "job 'test' has ended"));
}

TEST_F(Admin, HasAnExitCodeForEachKindOfError) {
  EXPECT_THAT(run(admin({"jobs"})), fails(3, "cannot reach the control service"));
  control.emplace(port);
  EXPECT_THAT(run(admin({"why", "nothing"})), fails(1, "there is no job 'nothing'"));
  EXPECT_THAT(run(admin({"why"})), fails(2, "which job"));
  EXPECT_THAT(run(admin({"jobs", "-o", "yaml"})), fails(2, "neither table nor json"));
}

TEST_F(Admin, WorksFromGrpcurlThroughReflection) {
  if (run(shell("command -v grpcurl")).code != 0) GTEST_SKIP() << "grpcurl is not installed";
  const ProcessOptions token{{"FARSIDE_TOKEN=secret"}};
  control.emplace(port, Command{}, token);
  start("join ready idle", 2, token);
  ASSERT_TRUE(launchers[0].prints("ready"));
  const auto call = [&](const std::string& method, const std::string& request) {
    return Command{
        "env",
        "FARSIDE_TOKEN=secret",
        "bash",
        "-c",
        R"sh(exec grpcurl -cacert <("$0" authority) -authority "$("$0" authority --name)" "$@")sh",
        cli({}).front(),
        "-H",
        "authorization: Bearer secret",
        "-d",
        request,
        port.address(),
        "farside.v1.AdminService/" + method};
  };
  const std::string job = R"({"job": "test"})";
  EXPECT_THAT(run(call("ListJobs", "{}")), shows("JOB_STATE_RUNNING"));
  EXPECT_THAT(run({"grpcurl", "-plaintext", port.address(), "list"}),
              fails(1, "farside authority"));
  EXPECT_THAT(run(call("GetJob", job)), shows(R"("size": 4)"));
  EXPECT_THAT(run(call("DiagnoseJob", job)), shows("findings"));
  Process watch(call("WatchJobs", job));
  ASSERT_TRUE(watch.prints("JOB_STATE_RUNNING"));
  EXPECT_THAT(run(call("AbortJob", job)), shows("CAUSE_ABORTED"));
  EXPECT_TRUE(watch.prints("JOB_STATE_FAILED"));
}

/// Each event of the job's trace as `PROCESS CATEGORY NAME`.
std::set<std::string> events_in(const std::string& trace) {
  std::set<std::string> events;
  const auto parsed = from_json<Struct>(trace);
  for (const auto& event : parsed.fields().at("traceEvents").list_value().values()) {
    const auto& fields = event.struct_value().fields();
    if (fields.at("ph").string_value() == "M") continue;
    EXPECT_GE(fields.at("ts").number_value(), 0);
    events.insert(concat(static_cast<int>(fields.at("pid").number_value()), ' ',
                         fields.at("cat").string_value(), ' ', fields.at("name").string_value()));
  }
  return events;
}

TEST_F(Admin, TracesWaitsAndCollectives) {
  start("join setup 1:send=2 3:await=" + folder.file("go") + " barrier 0:receive=3 idle");
  once(admin({"why", "test"}), shows("ranks 0-2 have waited"));
  folder.write("go", "");
  once(admin({"why", "test"}), shows("for a message"));
  const std::set<std::string> events = events_in(run(admin({"trace", "test"})).out);
  EXPECT_THAT(events, testing::Contains(testing::StartsWith("1 barrier barrier ")));
  EXPECT_THAT(events, testing::Contains("1 message wait for a message 'work' from rank 3"));
  EXPECT_THAT(events, testing::Each(Not(HasSubstr("echo"))));
  EXPECT_THAT(run(admin({"trace", "test", "-f", folder.file("no/file")})),
              fails(1, "cannot write"));
}

TEST_F(Admin, TracesMessagesByNameOnRequest) {
  start("join setup 0:call=3 1:post=2 2:receive=1 barrier ready idle", 2,
        {{"FARSIDE_TRACE= Messages"}});
  ASSERT_TRUE(launchers[0].prints("ready"));
  ASSERT_THAT(run(admin({"trace", "test", "--file", folder.file("trace")})), exits(0));
  EXPECT_THAT(
      events_in(run({"cat", folder.file("trace")}).out),
      testing::IsSupersetOf({"1 send echo", "4 handle echo", "2 send work", "3 handle work"}));
}

// On a host of its own, where no other test's jobs are to be found.
using Embedded = OnHosts;

TEST_F(Embedded, JobsAreFoundWithoutAnAddress) {
  hosts.emplace(1);
  const Command here = hosts->on(0);
  Process watch(here + cli({"watch"}));
  Process launched(here + launch(2, {"--job", "one"}) + puppet("join ready 1:idle barrier"));
  Process alone(here + puppet("join ready idle"), {{"FARSIDE_JOB=two", "FARSIDE_TOKEN=own"}});
  ASSERT_TRUE(launched.prints("ready", 2) && alone.prints("ready"));
  EXPECT_THAT(run(here + cli({"jobs"})), AllOf(shows("one +1 +running"), shows("two +1 +running")));
  once(here + cli({"why", "one"}), shows("rank 0 has waited .* rank 1 .* has not arrived"));
  EXPECT_THAT(run(here + cli({"status", "three"})), fails(1, "you have no job 'three'"));
  ASSERT_TRUE(watch.prints("job 'two' attempt 1: running"));
  EXPECT_THAT(run(here + cli({"abort", "two"})), exits(0));
  EXPECT_THAT(alone.wait(), fails(1, "job 'two' was aborted"));
  EXPECT_TRUE(watch.prints("job 'two' attempt 1: failed"));
  EXPECT_TRUE(launched.running());
}

using Doctor = WithService;

TEST_F(Doctor, PassesASoundHost) {
  control.emplace(port);
  const Result result = run(admin({"doctor"}));
  for (const char* check : {"devices", "tcp", "ucx", "cpus", "control", "token"}) {
    EXPECT_THAT(result, shows(concat('\n', check, " +ok ")));
  }
  const auto json = from_json<Struct>(run(admin({"doctor", "-o", "json"})).out);
  EXPECT_EQ(json.fields().at("checks").list_value().values_size(), 9);
}

TEST_F(Doctor, TestsTheNetworkBetweenTwoHosts) {
  const auto on = [&](const char* index) {
    return admin({"doctor", "--hosts", "2", "--host-index", index, "--embed-control"});
  };
  Process second(on("1"));
  EXPECT_THAT(
      run(on("0")),
      shows(
          "network +ok +over tcp, encrypted: a get takes [0-9.]+ .s, and puts move [0-9.]+ MB/s"));
  EXPECT_THAT(second.wait(), shows("network +ok"));
  EXPECT_THAT(run(on("1"), {{"FARSIDE_JOIN_TIMEOUT=1s"}}).out,
              ContainsRegex("network +failed .*control service"));
  EXPECT_THAT(run(cli({"doctor", "--hosts", "2"})), fails(2, "go together"));
}

TEST_F(Doctor, NamesEachFault) {
  const auto finds = [](int code, const std::string& pattern) {
    return AllOf(exits(code), testing::Field("out", &Result::out, ContainsRegex(pattern)));
  };
  EXPECT_THAT(run(admin({"doctor"})), finds(3, "control +failed +cannot reach"));
  control.emplace(port);
  EXPECT_THAT(run(admin({"doctor"}), {{"FARSIDE_TOKEN=guess"}}),
              finds(1, "control +ok .*token +failed +the token is wrong"));
  EXPECT_THAT(run(cli({"doctor"}), {{"UCX_NET_DEVICES=absent0"}}),
              finds(1, "devices +failed +UCX_NET_DEVICES names 'absent0'.*ucx +failed"));
  EXPECT_THAT(run(Command{"prlimit", "--nofile=200"} + cli({"doctor"})),
              finds(0, "open files +warning +ulimit -n is 200"));
}

}  // namespace
}  // namespace farside::test
