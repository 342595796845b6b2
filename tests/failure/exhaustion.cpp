// Memory, address space or file descriptors run out.

#include "farside/v1/admin.grpc.pb.h"
#include "farside/v1/gateway.grpc.pb.h"
#include "rpc/endpoints.hpp"
#include "scene.hpp"

namespace farside::test {
namespace {

TEST(RunningOutOf, MemoryIsAnErrorOnEveryRankAndTheJobGoesOn) {
  const Result result =
      run_job_on_two_agents(2, puppet("join setup ?allocate=281474976710656 rounds=1 finish"));
  for (const int rank : {0, 1}) {
    EXPECT_THAT(result,
                shows(concat(rank, " caught 9: [^\n]*allocate wants 281474976710656 bytes",
                             "[^\n]*(available memory|cgroup's limit)[^\n]* leaves [0-9]")));
  }
}

TEST(RunningOutOf, ARanksAddressSpace) {
  EXPECT_THAT(run_job(1, Command{"prlimit", "--as=268435456"} +
                             puppet("join setup ?allocate=300000000 rounds=1 finish")),
              shows(R"(caught 9: .*cannot map 300[0-9]{6} bytes.*\(ulimit -v\) is 268435456 )"));
}

TEST(RunningOutOf, ARanksAddressSpaceAsItJoins) {
  EXPECT_THAT(
      run_job(1, Command{"prlimit", "--as=268435456", "--stack=268435456"} + puppet("join")),
      fails(1, R"(cannot start the helper thread.*\(ulimit -v\) is 268435456 )"));
}

TEST(RunningOutOf, ARanksDescriptorsAsItJoins) {
  EXPECT_THAT(run_job(1, Command{"prlimit", "--nofile=5"} + puppet("join")),
              fails(1, R"(Too many open files; the limit on open files \(ulimit -n\) is 5)"));
}

TEST(RunningOutOf, ARanksDescriptorsAsAPeerConnects) {
  for (const std::string transport : {"tcp", "ucx"}) {
    EXPECT_THAT(run_job(8,
                        Command{"prlimit", "--nofile=64"} +
                            puppet("join setup 1:use_up_files barrier call=1 finish"),
                        {{"FARSIDE_TRANSPORT=" + transport}}),
                fails(1, R"(^farside: rank 1 [^)]+\): .*\(ulimit -n\) is 64)"));
  }
}

TEST(RunningOutOf, TheAgentsDescriptors) {
  EXPECT_THAT(run(Command{"prlimit", "--nofile=64"} + launch(20) + puppet("join finish")),
              fails(1, R"(^farside: cannot give the agent 112 file descriptors.*-n\) is 64)"));
  EXPECT_THAT(run(Command{"prlimit", "--nofile=112"} + launch(20) + puppet("join setup finish")),
              exits(0));
  EXPECT_THAT(run(Command{"prlimit", "--nofile=12"} + puppet("?join")),
              shows(R"(caught 9: .*give the agent 36 file descriptors.*-n\) is 12)"));
}

TEST(RunningOutOf, TheAgentsAddressSpace) {
  EXPECT_THAT(run(Command{"prlimit", "--as=104857600"} + launch(2) + puppet("join finish")),
              fails(1, R"(give the agent 201326592 bytes.*\(ulimit -v\) is 104857600 )"));
  EXPECT_THAT(run(Command{"prlimit", "--as=201326592"} + launch(2) + puppet("join setup finish")),
              exits(0));
}

class TooManyClients : public WithService {
 protected:
  static Command limited() { return {"prlimit", "--nofile=48:48"}; }

  /// A connection to `port` that has shown the token to whichever service is there.
  [[nodiscard]] std::shared_ptr<grpc::Channel> client() const {
    const services::Access access{
        {"127.0.0.1", port.number()},
        services::Tokens::load(config_home() + "/farside/token").authorization()};
    auto channel = services::open_channel(access);
    std::array<grpc::ClientContext, 2> calls;
    for (auto& call : calls) call.AddMetadata("authorization", access.authorization);
    v1::ListJobsResponse jobs;
    v1::PingResponse nothing;
    std::ignore = v1::AdminService::Stub(channel).ListJobs(calls.data(), {}, &jobs);
    std::ignore = v1::GatewayService::Stub(channel).Ping(&calls[1], {}, &nothing);
    return channel;
  }

  /// Opens connections to `port` until `ask` is refused, and then closes them.
  void expect_refusal_and_recovery(
      const Command& ask, const std::string& service,
      const std::function<void()>& meanwhile = [] {}) {
    once(ask, exits(0));
    std::vector<std::shared_ptr<grpc::Channel>> clients;
    Result answer;
    while (clients.size() < 48 && (answer = run(ask)).code == 0) {
      for (int count = 0; count < 3; ++count) clients.push_back(client());
    }
    EXPECT_THAT(answer, fails(1, service + R"( on .* refuses .*\(ulimit -n\) is 48 there)"));
    meanwhile();
    // More than it has room to refuse.
    for (int count = 0; count < 12; ++count) clients.push_back(client());
    clients.clear();
    once(ask, exits(0));
  }
};

TEST_F(TooManyClients, AreRefusedByNameByTheControlService) {
  const FreePort metrics;
  Process service(limited() +
                  cli({"control", "--listen", port.address(), "--metrics", metrics.address()}));
  expect_refusal_and_recovery(admin({"jobs"}), "the control service", [&] {
    EXPECT_THAT(run(job_named("a") + puppet("join")), fails(1, "refused job 'a'.*ulimit -n"));
    EXPECT_THAT(metrics.http_get(),
                ContainsRegex("\nfarside_grpc_refused_connections_total [1-9]"));
  });
  EXPECT_TRUE(service.prints("too many open files") && service.prints("taking new connections"));
}

TEST_F(TooManyClients, AreRefusedByNameByAGateway) {
  const FreePort behind;
  control.emplace(behind);
  const Process job(launch(1, {"--control", behind.address(), "--job", "a"}) + puppet("join idle"));
  const Process gateway(
      limited() + cli({"gateway", "--listen", port.address(), "--control", behind.address()}));
  expect_refusal_and_recovery(cli({"ls", "a", "--gateway", port.address()}), "the gateway");
}

TEST_F(TooManyClients, AreRefusedByNameByAJobWhichGoesOn) {
  Process job(limited() + launch(1, {"--listen", port.address()}) +
              puppet("join ready" + await("go") + "setup meet=a,60000 say=passed" + await("end") +
                     "finish"));
  ASSERT_TRUE(job.prints("ready"));
  expect_refusal_and_recovery(admin({"jobs"}), "the control service", [&] {
    folder.write("go", "");
    EXPECT_TRUE(job.prints("passed"));
  });
  folder.write("end", "");
  EXPECT_THAT(job.wait(), fails(0, "^$"));
}

}  // namespace
}  // namespace farside::test
