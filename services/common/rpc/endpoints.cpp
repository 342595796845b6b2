#include "common/rpc/endpoints.hpp"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>

#include "base/failure.hpp"
#include "common/limits.hpp"

namespace farside::services {
namespace {

constexpr auto kKeepaliveMs = static_cast<int>(kKeepaliveInterval.count());

std::shared_ptr<grpc::ServerCredentials> server_credentials(const Tls& tls,
                                                            std::string_view purpose) {
  if (!tls.enabled()) return grpc::InsecureServerCredentials();
  if (tls.certificate.empty()) {
    fail(ErrorCode::kInvalidArgument, "with TLS, ", purpose, " needs --tls-cert and --tls-key");
  }
  grpc::SslServerCredentialsOptions options(
      tls.verify_clients ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                         : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  options.pem_root_certs = tls.authority;
  options.pem_key_cert_pairs.push_back({tls.key, tls.certificate});
  return grpc::SslServerCredentials(options);
}

}  // namespace

std::shared_ptr<grpc::Channel> open_channel(const Access& access) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // http_proxy and its like would divert even 127.0.0.1.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetMaxReceiveMessageSize(kMaxResponseBytes);
  const Tls& tls = access.tls;
  if (!tls.server_name.empty()) arguments.SetSslTargetNameOverride(tls.server_name);
  return grpc::CreateCustomChannel(
      concat("dns:///", access.address.text()),
      tls.enabled() ? grpc::SslCredentials({tls.authority, tls.key, tls.certificate})
                    : grpc::InsecureChannelCredentials(),
      arguments);
}

RpcServer::RpcServer(Address address, std::string_view purpose, const Tls& tls, Gate& gate,
                     std::initializer_list<grpc::Service*> services,
                     void (*adjust)(grpc::ServerBuilder&))
    : address_(std::move(address)) {
  check_can_listen(address_, purpose);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  const std::string wanted = address_.text();
  grpc::ServerBuilder builder;
  // By default two servers would silently share a port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kKeepaliveMs / 2);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  if (adjust != nullptr) adjust(builder);
  builder.AddListeningPort(wanted, server_credentials(tls, purpose), &address_.port);
  for (grpc::Service* service : services) builder.RegisterService(service);
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> interceptors;
  interceptors.push_back(gate.reflection_guard());
  interceptors.push_back(meter_.interceptors());
  builder.experimental().SetInterceptorCreators(std::move(interceptors));

  server_ = builder.BuildAndStart();
  if (!server_) fail(ErrorCode::kSystem, "cannot listen on ", wanted, " for ", purpose);
}

RpcServer::~RpcServer() {
  // A deadline that has passed cancels the calls in progress.
  server_->Shutdown(std::chrono::system_clock::now());
}

}  // namespace farside::services
