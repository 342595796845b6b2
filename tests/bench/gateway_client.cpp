// `bench_gateway GATEWAY BARE` reads the exhibit's array "big" through the gateway at the first
// HOST:PORT, beside calls that do nothing, and prints nanoseconds by name. With no arguments it is
// the bare server for the second: it prints its address, and answers `Get` with zeros until its
// input ends.

#include <grpcpp/server_builder.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "farside/v1/gateway.grpc.pb.h"
#include "gateway/limits.hpp"
#include "rpc/endpoints.hpp"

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

class Zeros final : public v1::GatewayService::Service {
  grpc::Status Get(grpc::ServerContext* /*context*/, const v1::GetRequest* request,
                   grpc::ServerWriter<v1::GetResponse>* writer) override {
    v1::GetResponse response;
    for (std::uint64_t left = request->region().bytes().length(); left != 0;
         left -= response.data().size()) {
      response.mutable_data()->resize(std::min(left, services::kPieceBytes));
      if (!writer->Write(response)) break;
    }
    return grpc::Status::OK;
  }
};

services::Access access_to(const char* address) {
  return {services::Address::parse(address), services::Tokens::load(std::nullopt).authorization()};
}

int serve_zeros() {
  Zeros zeros;
  const services::KeyAndCertificate own =
      services::TokenAuthority(access_to("127.0.0.1:0").token()).issue();
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs = {{own.key, own.certificate}};
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::SslServerCredentials(tls), &port)
                          .RegisterService(&zeros)
                          .BuildAndStart();
  std::printf("127.0.0.1:%d\n", port);
  std::fflush(stdout);
  while (std::getchar() != EOF) continue;
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return argc == 1 ? serve_zeros() : 2;
  const services::Access access = access_to(argv[1]);
  v1::GatewayService::Stub stub(services::open_channel(access));
  v1::GatewayService::Stub bare(services::open_channel(access_to(argv[2])));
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
  v1::GetRequest zeros;
  zeros.mutable_region()->mutable_bytes()->set_length(
      listed.exposures(0).shape(0) * listed.exposures(0).shape(1) * sizeof(double));
  v1::BatchRequest one;
  v1::Region& element = *one.add_operations()->mutable_get() = whole.region();
  for (int dimension = 0; dimension < 2; ++dimension) element.add_ranges()->set_count(1);

  std::printf("bare_stream %f\n", time(1, [&](auto* call) { drain(bare.Get(call, zeros)); }));
  std::printf("read %f\n", time(1, [&](auto* call) { drain(stub.Get(call, whole)); }));
  constexpr int kCalls = 3000;
  v1::PingResponse nothing;
  v1::BatchResponse value;
  std::printf("empty_call %f\n",
              time(kCalls, [&](auto* call) { require(stub.Ping(call, {}, &nothing)); }));
  std::printf("element %f\n",
              time(kCalls, [&](auto* call) { require(stub.Batch(call, one, &value)); }));
}
