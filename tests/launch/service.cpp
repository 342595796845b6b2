// The control service as other gRPC clients and Prometheus see it.

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <csignal>
#include <future>

#include "base/text.hpp"
#include "farside/v1/bootstrap.grpc.pb.h"
#include "rpc/endpoints.hpp"
#include "support/jobs.hpp"
#include "support/matchers.hpp"
#include "support/temp_folder.hpp"

namespace farside::test {
namespace {

class Service : public testing::Test {
 protected:
  static void prepare(grpc::ClientContext& context, const std::string& token) {
    context.set_deadline(std::chrono::system_clock::now() + kDeadline);
    if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
  }

  /// It trusts the service whatever token its calls have.
  std::shared_ptr<grpc::Channel> channel() {
    if (!plaintext) return services::open_channel({{"127.0.0.1", port.number()}, "Bearer secret"});
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    return grpc::CreateCustomChannel(port.address(), grpc::InsecureChannelCredentials(), arguments);
  }

  grpc::Status barrier(int rank, int size, int timeout_s, const std::string& token = "secret") {
    grpc::ClientContext context;
    prepare(context, token);
    v1::BarrierRequest request;
    request.set_job("clients");
    request.set_name("start");
    request.set_rank(rank);
    request.set_size(size);
    request.mutable_timeout()->set_seconds(timeout_s);
    v1::BarrierResponse response;
    return v1::BootstrapService::NewStub(channel())->Barrier(&context, request, &response);
  }

  /// One request and one answer in wire format, for services whose stubs gRPC does not install.
  std::pair<grpc::StatusCode, std::string> call(const std::string& method,
                                                const std::string& request,
                                                const std::string& token) {
    grpc::ClientContext context;
    prepare(context, token);
    const grpc::Slice slice(request);
    const grpc::ByteBuffer sent(&slice, 1);
    grpc::ByteBuffer received;
    std::promise<grpc::StatusCode> code;
    grpc::GenericStub stub(channel());
    stub.UnaryCall(&context, method, {}, &sent, &received,
                   [&](const grpc::Status& status) { code.set_value(status.error_code()); });
    const grpc::StatusCode result = code.get_future().get();
    grpc::Slice answer;
    static_cast<void>(received.DumpToSingleSlice(&answer));
    return {result, std::string(answer.begin(), answer.end())};
  }

  bool plaintext = false;
  const ProcessOptions with_token{{"FARSIDE_TOKEN=secret"}};
  FreePort port;
  FreePort metrics;
  TempFolder folder;
  ControlService control{
      port, {"--metrics", metrics.address(), "--token-file", folder.write("tokens", "secret")}};
};

TEST_F(Service, HealthNeedsNoToken) {
  const std::string serving = "\x08\x01";
  EXPECT_EQ(call("/grpc.health.v1.Health/Check", "", ""), std::pair(grpc::OK, serving));
}

// Kubernetes' probes have no TLS.
TEST_F(Service, WithoutTlsAnswersOnlyForItsHealth) {
  plaintext = true;
  EXPECT_EQ(call("/grpc.health.v1.Health/Check", "", "").second, "\x08\x01");
  const grpc::Status status = barrier(0, 1, 60);
  EXPECT_FALSE(status.ok());
  EXPECT_THAT(status.error_message(), AllOf(HasSubstr("TLS"), HasSubstr("farside authority")));
}

TEST_F(Service, ReflectionListsTheServicesToThoseWithAToken) {
  const std::string method = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
  const std::string list_services = "\x3a\x01*";
  EXPECT_THAT(
      call(method, list_services, "secret").second,
      AllOf(HasSubstr("farside.v1.BootstrapService"), HasSubstr("farside.v1.AdminService")));
  const auto [code, answer] = call(method, list_services, "");
  EXPECT_EQ(code, grpc::UNAUTHENTICATED);
  EXPECT_THAT(answer, Not(HasSubstr("farside.v1")));
}

TEST_F(Service, ClientsMeetAtABarrier) {
  auto first = std::async(std::launch::async, [&] { return barrier(0, 2, 60); });
  ASSERT_TRUE(
      eventually([&] { return occurrences(metrics.http_get(), "barrier_waiters 1") == 1; }));
  EXPECT_EQ(barrier(0, 2, 60).error_code(), grpc::ALREADY_EXISTS);
  EXPECT_EQ(barrier(1, 3, 60).error_code(), grpc::FAILED_PRECONDITION);
  EXPECT_EQ(barrier(1, 2, 60, "guess").error_code(), grpc::UNAUTHENTICATED);
  EXPECT_TRUE(barrier(1, 2, 60).ok());
  EXPECT_TRUE(first.get().ok());
}

TEST_F(Service, AClientLeavesABarrierWhenItsTokenLosesTheScope) {
  auto waiter = std::async(std::launch::async, [&] { return barrier(0, 2, 60); });
  ASSERT_TRUE(
      eventually([&] { return occurrences(metrics.http_get(), "barrier_waiters 1") == 1; }));
  folder.write("tokens", "secret scopes=read");
  control.signal(SIGHUP);
  EXPECT_EQ(waiter.get().error_code(), grpc::PERMISSION_DENIED);
  EXPECT_THAT(metrics.http_get(), HasSubstr("barrier_waiters 0"));
}

TEST_F(Service, AClientsTimeoutListsTheMissing) {
  const grpc::Status status = barrier(2, 6, 0);
  EXPECT_EQ(status.error_code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_THAT(status.error_message(), HasSubstr("missing: ranks 0-1,3-5"));
}

TEST_F(Service, AgentAndServiceServeMetrics) {
  const FreePort agent;
  Process job(
      launch(2, {"--control", port.address(), "--job", "a\"b", "--metrics", agent.address()}) +
          puppet("join setup 1:put=0 1:put=0 meet=a,60000 ready idle"),
      with_token);
  ASSERT_TRUE(job.prints("ready", 2));
  EXPECT_THAT(
      agent.http_get(),
      HasSubstr(
          R"(farside_operations_total{farside_job="a\"b",rank="1",transport="shm",kind="put"} 2)"));
  EXPECT_THAT(metrics.http_get("/metrics", "secret"),
              AllOf(HasSubstr(R"(farside_control_jobs{state="running"} 1)"),
                    HasSubstr(R"(farside_control_job_barriers_total{farside_job="a\"b"} 1)")));
}

TEST_F(Service, MetricsFollowWaitsMessagesMemoryAndEndings) {
  const FreePort agent;
  Process job(launch(2, {"--control", port.address(), "--job", "j", "--metrics", agent.address()}) +
                  puppet("join allocate=4096 setup 0:call=1 barrier 1:idle barrier"),
              {{"FARSIDE_TOKEN=secret", "FARSIDE_TRANSPORT=ucx"}});
  const std::string first = R"({farside_job="j",rank="0")";
  const std::string second = R"({farside_job="j",rank="1")";
  ASSERT_TRUE(eventually([&] {
    return occurrences(agent.http_get(), "farside_barriers_total" + second + "} 1\n") == 1 &&
           occurrences(agent.http_get(), "current_wait_seconds" + first + R"(,cause="barrier")") ==
               1;
  })) << agent.http_get();
  EXPECT_THAT(agent.http_get(),
              AllOf(HasSubstr("# TYPE farside_operations_total counter"),
                    HasSubstr(first + R"(,transport="ucx",kind="request"} 1)"),
                    HasSubstr("farside_messages_handled_total" + second + "} 1\n"),
                    HasSubstr("farside_segments" + second + "} 3\n")));

  job.signal(SIGTERM);
  ASSERT_TRUE(control.prints("ended"));
  EXPECT_EQ(barrier(0, 1, 1, "guess").error_code(), grpc::UNAUTHENTICATED);
  EXPECT_THAT(metrics.http_get("/metrics", "secret"),
              AllOf(HasSubstr(R"(farside_control_jobs_ended_total{outcome="interrupted"} 1)"),
                    HasSubstr("farside_control_denied_calls_total 1\n"),
                    HasSubstr(R"(farside_control_job_startup_seconds{farside_job="j"})"),
                    Not(HasSubstr("farside_control_job_ranks"))));
}

}  // namespace
}  // namespace farside::test
