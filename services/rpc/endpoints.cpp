#include "rpc/endpoints.hpp"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cstdlib>
#include <limits>
#include <mutex>

#include "base/failure.hpp"
#include "common/limits.hpp"

namespace farside::services {
namespace {

constexpr auto kKeepaliveMs = static_cast<int>(kKeepaliveInterval.count());
/// gRPC's default for the answer to a keepalive.
constexpr int kKeepaliveTimeoutMs = 20'000;

/// Comes before any other use of gRPC. It is never undone, so that gRPC does not stop and start its
/// threads between two calls.
void start_grpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    // gRPC's default resolver, c-ares, knows /etc/hosts and DNS but not NSS, as nss_slurm or LDAP.
    // `native` calls getaddrinfo. grpc_init reads the variable, and ranks must not inherit it.
    constexpr const char* kResolver = "GRPC_DNS_RESOLVER";
    const bool chosen = std::getenv(kResolver) != nullptr;
    if (!chosen) setenv(kResolver, "native", 1);
    grpc_init();
    if (!chosen) unsetenv(kResolver);
  });
}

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

using Acceptor = grpc::experimental::ExternalConnectionAcceptor;

std::unique_ptr<Acceptor> add_acceptor(grpc::ServerBuilder& builder,
                                       std::shared_ptr<grpc::ServerCredentials> credentials) {
  return builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      std::move(credentials));
}

/// gRPC sets these options only on the sockets that it listens on itself.
void hand_over(Acceptor& acceptor, int connection) {
  const int on = 1;
  setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(connection, IPPROTO_TCP, TCP_USER_TIMEOUT, &kKeepaliveTimeoutMs,
             sizeof kKeepaliveTimeoutMs);
  Acceptor::NewConnectionParameters parameters{.fd = connection};
  acceptor.HandleNewConnection(&parameters);
}

using Interceptors =
    std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>>;

}  // namespace

/// A server that ends each call with one status, and soon closes each connection.
class RpcServer::Refuser final : public grpc::CallbackGenericService {
 public:
  Refuser(std::string reason, std::shared_ptr<grpc::ServerCredentials> credentials,
          Authenticator& authenticator)
      : reason_(std::move(reason)) {
    grpc::ServerBuilder builder;
    for (const char* limit : {GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, GRPC_ARG_MAX_CONNECTION_AGE_MS,
                              GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS}) {
      builder.AddChannelArgument(limit, static_cast<int>(Listener::kRefusalTime.count() / 2));
    }
    builder.RegisterCallbackGenericService(this);
    // gRPC adds reflection to every server of the process.
    Interceptors interceptors;
    interceptors.push_back(authenticator.reflection_guard());
    builder.experimental().SetInterceptorCreators(std::move(interceptors));
    acceptor_ = add_acceptor(builder, std::move(credentials));
    server_ = builder.BuildAndStart();
  }
  ~Refuser() override { server_->Shutdown(std::chrono::system_clock::now()); }

  void take(int connection) const { hand_over(*acceptor_, connection); }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* /*context*/) override {
    struct StatusError final : grpc::ServerGenericBidiReactor {
      void OnDone() override { delete this; }
    };
    auto* refusal = new StatusError;
    refusal->Finish({grpc::RESOURCE_EXHAUSTED, reason_});
    return refusal;
  }

  std::string reason_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<Acceptor> acceptor_;
};

std::shared_ptr<grpc::Channel> open_channel(const Access& access) {
  start_grpc();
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

RpcServer::RpcServer(Address address, std::string_view purpose, const Tls& tls,
                     Authenticator& authenticator, std::initializer_list<grpc::Service*> services,
                     Log log, void (*adjust)(grpc::ServerBuilder&))
    : address_(std::move(address)) {
  std::vector<Fd> sockets;
  for (BoundSocket& bound : bind_sockets(address_, purpose)) {
    if (listen(bound.socket.get(), std::numeric_limits<int>::max()) != 0) {
      fail_errno(concat("listen on ", address_.text(), " for ", purpose));
    }
    address_.port = bound.address.port;
    sockets.push_back(std::move(bound.socket));
  }
  start_grpc();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  const auto credentials = server_credentials(tls, purpose);
  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kKeepaliveMs / 2);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  if (adjust != nullptr) adjust(builder);
  // gRPC's own listener stops for good when accept fails for want of a descriptor.
  acceptor_ = add_acceptor(builder, credentials);
  for (grpc::Service* service : services) builder.RegisterService(service);
  Interceptors interceptors;
  interceptors.push_back(authenticator.reflection_guard());
  interceptors.push_back(meter_.interceptors());
  builder.experimental().SetInterceptorCreators(std::move(interceptors));

  server_ = builder.BuildAndStart();
  if (!server_) fail(ErrorCode::kSystem, "cannot serve ", purpose, " on ", address_.text());

  const auto shortage = [title = std::string(purpose)](int limit) {
    return concat("the port for ", title, " on ", host_name(),
                  " refuses new connections: too many open files; the limit on open files (ulimit "
                  "-n) is ",
                  limit, " there; close some clients, or raise it");
  };
  Listener::Handlers handlers{
      .serve = [this](int connection) { hand_over(*acceptor_, connection); },
      .refuse =
          [this, shortage, credentials, &authenticator](int connection, int limit) {
            ++refused_;
            if (!refuser_)
              refuser_ = std::make_unique<Refuser>(shortage(limit), credentials, authenticator);
            refuser_->take(connection);
          },
      .shortage_changed =
          [shortage, log = std::move(log)](bool is_short, int limit) {
            log(is_short ? shortage(limit) : "taking new connections again");
          }};
  listener_.emplace(std::move(sockets), std::move(handlers));
}

Metrics RpcServer::metrics() const {
  Metrics metrics = meter_.metrics();
  Family("farside_grpc_refused_connections_total", "Connections refused for want of descriptors.")
      .add({}, static_cast<double>(refused_))
      .append_to(metrics);
  return metrics;
}

RpcServer::~RpcServer() {
  listener_.reset();
  // A deadline that has passed cancels the calls in progress.
  server_->Shutdown(std::chrono::system_clock::now());
}

}  // namespace farside::services
