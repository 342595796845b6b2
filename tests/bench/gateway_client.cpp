// Reads the exhibit's array "big" through the gateway at HOST:PORT, beside calls that do nothing.
// Prints nanoseconds by name.

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "common/rpc/endpoints.hpp"
#include "farside/v1/gateway.grpc.pb.h"

namespace {

using namespace farside;

void require(const grpc::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.error_message().c_str());
  std::exit(1);
}

template <class Response>
void drain(const std::unique_ptr<grpc::ClientReader<Response>>& reader) {
  for (Response response; reader->Read(&response);) continue;
  require(reader->Finish());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const services::Access access{services::Address::parse(argv[1]),
                                services::Tokens::load(std::nullopt).authorization()};
  v1::GatewayService::Stub stub(services::open_channel(access));
  const auto time = [&](int count, const auto& call) {
    const auto start = std::chrono::steady_clock::now();
    for (int done = 0; done < count; ++done) {
      grpc::ClientContext context;
      context.AddMetadata(services::kAuthorizationKey, access.authorization);
      call(&context);
    }
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
               .count() /
           count;
  };

  v1::ListExposuresRequest question;
  question.set_job("exhibit");
  question.set_name("big");
  v1::ListExposuresResponse listed;
  time(1, [&](auto* context) { require(stub.ListExposures(context, question, &listed)); });
  v1::GetRequest whole;
  whole.mutable_region()->set_job(question.job());
  whole.mutable_region()->set_name(question.name());
  whole.mutable_region()->set_handle(listed.exposures(0).handle());
  v1::ZerosRequest zeros;
  zeros.set_bytes(listed.exposures(0).shape(0) * listed.exposures(0).shape(1) * sizeof(double));
  v1::BatchRequest one;
  v1::Region& element = *one.add_operations()->mutable_get() = whole.region();
  for (int dimension = 0; dimension < 2; ++dimension) element.add_ranges()->set_count(1);

  std::printf("bare_stream %f\n", time(1, [&](auto* call) { drain(stub.Zeros(call, zeros)); }));
  std::printf("read %f\n", time(1, [&](auto* call) { drain(stub.Get(call, whole)); }));
  constexpr int kCalls = 3000;
  v1::PingResponse nothing;
  v1::BatchResponse value;
  std::printf("empty_call %f\n",
              time(kCalls, [&](auto* call) { require(stub.Ping(call, {}, &nothing)); }));
  std::printf("element %f\n",
              time(kCalls, [&](auto* call) { require(stub.Batch(call, one, &value)); }));
}
