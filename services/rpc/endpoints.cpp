#include "rpc/endpoints.hpp"

#include <absl/synchronization/mutex.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <mutex>

#include "base/failure.hpp"
#include "base/process.hpp"
#include "common/limits.hpp"
#include "rpc/reflection_guard.hpp"
#include "rpc/refusal_audit.hpp"

namespace farside::services {
namespace {

constexpr auto kKeepaliveMs = static_cast<int>(kKeepaliveInterval.count());

/// Comes before any other use of gRPC. It is never undone, so that gRPC does not stop and start its
/// threads between two calls.
void start_grpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Debian's Abseil looks for deadlocks at each lock, in a table that grows with the connections.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // gRPC's default resolver, c-ares, knows /etc/hosts and DNS but not NSS, as nss_slurm or LDAP.
    // `native` calls getaddrinfo. grpc_init reads the variable, and ranks must not inherit it.
    constexpr const char* kResolver = "GRPC_DNS_RESOLVER";
    const bool chosen = std::getenv(kResolver) != nullptr;
    if (!chosen) setenv(kResolver, "native", 1);
    grpc_init();
    if (!chosen) unsetenv(kResolver);
  });
}

std::size_t share_of_descriptors(std::size_t most, std::size_t divisor) {
  return std::clamp<std::size_t>(open_file_limit() / divisor, 2, most);
}

constexpr const char* kHowToConnect =
    "; for grpcurl, use -cacert <(farside authority) -authority \"$(farside authority --name)\"";

}  // namespace

std::shared_ptr<grpc::Channel> open_channel(const Access& access, bool probes_bandwidth) {
  start_grpc();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // http_proxy and its like would divert even 127.0.0.1.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, probes_bandwidth ? 1 : 0);
  arguments.SetMaxReceiveMessageSize(kMaxResponseBytes);
  const Tls tls = access.resolved_tls();
  if (!tls.server_name.empty()) arguments.SetSslTargetNameOverride(tls.server_name);
  return grpc::CreateCustomChannel(concat("dns:///", access.address.text()),
                                   grpc::SslCredentials({tls.authority, tls.key, tls.certificate}),
                                   arguments);
}

grpc::Status explain_status(const grpc::Status& status, const Access& access) {
  // gRPC passes on only the text of OpenSSL's error.
  const auto says = [&](const char* text) {
    return status.error_code() == grpc::UNAVAILABLE &&
           status.error_message().find(text) != std::string::npos;
  };
  if (says("wrong version number")) {
    return {grpc::UNAVAILABLE,
            "it answers without TLS, so it is no Farside service, or one of an earlier release; "
            "check the port, or upgrade the service"};
  }
  // In TLS 1.3 a server checks its caller after the handshake, and gRPC's then sends no alert.
  if (says("failed to connect") &&
      (says("Socket closed") || says("Broken pipe") || says("Connection reset"))) {
    return {grpc::UNAVAILABLE,
            concat(status.error_message(),
                   " (if it uses mutual TLS, --tls-cert must be from its authority)")};
  }
  if (!access.tls.trusts_token() || !says("certificate verify failed")) return status;
  return {grpc::UNAUTHENTICATED,
          "the token is wrong: the service has not proved that it knows it, so it was not sent; "
          "give the service's own in FARSIDE_TOKEN or --token-file"};
}

RpcServer::RpcServer(Address address, std::string_view purpose, const Tls& tls,
                     Authenticator& authenticator, std::initializer_list<grpc::Service*> services,
                     Log log, void (*adjust)(grpc::ServerBuilder&))
    : address_(std::move(address)),
      purpose_(purpose),
      has_own_certificate_(!tls.certificate.empty()),
      verifies_clients_(tls.verify_clients),
      authenticator_(authenticator),
      services_(services),
      log_(std::move(log)),
      adjust_(adjust),
      certificates_(tls),
      expected_(share_of_descriptors(512, 4), std::chrono::seconds(1)),
      strangers_(share_of_descriptors(64, 16), {}) {
  if (!tls.authority.empty() && !has_own_certificate_) {
    fail(ErrorCode::kInvalidArgument, "with --tls-ca, ", purpose,
         " needs --tls-cert and --tls-key");
  }
  std::vector<Fd> sockets;
  for (BoundSocket& bound : bind_sockets(address_, purpose)) {
    if (listen(bound.socket.get(), std::numeric_limits<int>::max()) != 0) {
      fail_errno(concat("listen on ", address_.text(), " for ", purpose));
    }
    address_.port = bound.address.port;
    sockets.push_back(std::move(bound.socket));
  }
  start_grpc();
  authenticator_.observe(*this);
  listener_.emplace(
      std::move(sockets),
      Listener::Handlers{.serve =
                             [this](Fd connection, std::string_view greeting, int limit) {
                               try {
                                 serve(std::move(connection), greeting, limit);
                               } catch (const Error& error) {
                                 log_(error.what());
                               }
                             },
                         .shortage_changed =
                             [this](int limit) {
                               log_(limit != 0 ? describe_shortage(limit)
                                               : "taking new connections again");
                             },
                         .dropped = [this] { ++refused_handshakes_; },
                         .tick = tls.verify_clients ? [this] { audit_failed_handshakes(); }
                                                    : std::function<void()>()});
}

void RpcServer::start() {
  const std::lock_guard lock(start_mutex_);
  if (server_) return;
  certificates_.set_tokens(authenticator_.tokens());
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kKeepaliveMs / 2);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  if (adjust_ != nullptr) adjust_(builder);
  inlet_.emplace(builder, certificates_.credentials());
  for (grpc::Service* service : services_) builder.RegisterService(service);
  Interceptors interceptors;
  interceptors.push_back(guard_reflection([this](const grpc::ServerContextBase& context) {
    return to_grpc(authenticator_.check(context).status());
  }));
  interceptors.push_back(meter_.interceptors());
  interceptors.push_back(drain_.interceptors());
  interceptors.push_back(audit_refusals(authenticator_));
  builder.experimental().SetInterceptorCreators(std::move(interceptors));

  server_ = builder.BuildAndStart();
  if (!server_) fail(ErrorCode::kSystem, "cannot serve ", purpose_, " on ", address_.text());
}

void RpcServer::serve(Fd connection, std::string_view greeting, int reached_limit) {
  const bool is_tls = Listener::is_tls(greeting);
  if (!is_tls && !greeting.starts_with('P')) {
    ++refused_handshakes_;
    return;
  }
  start();
  const auto refuse = [&](std::optional<Refuser>& refuser, grpc::StatusCode code,
                          const std::string& reason) {
    if (!refuser) {
      refuser.emplace(grpc::Status(code, reason),
                      is_tls ? certificates_.credentials() : grpc::InsecureServerCredentials(),
                      authenticator_);
    }
    refuser->take(connection.release());
  };
  const std::string_view name = TokenAuthority::find_server_name(greeting);
  if (!is_tls) {
    // The kubelet's probes have no TLS.
    strangers_.add(connection.get());
    refuse(for_plaintext_, grpc::UNAUTHENTICATED,
           concat(purpose_, " needs TLS: if this caller is Farside, upgrade it", kHowToConnect));
  } else if (name.empty() ? !has_own_certificate_ : !certificates_.has_name(name)) {
    ++refused_handshakes_;
    if (!name.empty()) authenticator_.count_denial();
    authenticator_.audit(AuditLog::Kind::kRefusal, "", far_end_of(connection.get()), "a connection",
                         absl::UnauthenticatedError("its greeting names no token of this service"));
    strangers_.add(connection.get());
    refuse(for_unknown_name_, grpc::UNAUTHENTICATED,
           concat("the server name is not that of a token of ", purpose_, kHowToConnect));
  } else if (reached_limit != 0) {
    ++refused_connections_;
    refuse(for_shortage_, grpc::RESOURCE_EXHAUSTED, describe_shortage(reached_limit));
  } else {
    if (expected_.add(connection.get())) ++refused_handshakes_;
    inlet_->hand_over(connection.release());
  }
}

void RpcServer::on_accepted(const grpc::ServerContextBase& context) {
  expected_.release(address_of_peer(context.peer()));
}

void RpcServer::on_answered(const grpc::ServerContextBase& context) {
  if (verifies_clients_) expected_.note_call(address_of_peer(context.peer()));
}

void RpcServer::on_replaced() {
  const std::lock_guard lock(start_mutex_);
  if (server_) certificates_.set_tokens(authenticator_.tokens());
}

void RpcServer::audit_failed_handshakes() {
  for (const Address& caller : expected_.take_closed()) {
    authenticator_.audit(AuditLog::Kind::kRefusal, "", caller, "a connection",
                         absl::UnauthenticatedError("it closed before any call, as it "
                                                    "does without a certificate from --tls-ca"));
  }
}

std::string RpcServer::describe_shortage(int limit) const {
  return concat("the port for ", purpose_, " on ", host_name(),
                " refuses new connections: too many open files; the limit on open files (ulimit "
                "-n) is ",
                limit, " there; close some clients, or raise it");
}

Metrics RpcServer::metrics() const {
  Metrics metrics = meter_.metrics();
  Family("farside_grpc_refused_connections_total", "Connections refused for want of descriptors.")
      .add({}, static_cast<double>(refused_connections_))
      .append_to(metrics);
  Family("farside_grpc_refused_handshakes_total", "Callers that did not prove who they are.")
      .add({}, static_cast<double>(refused_handshakes_))
      .append_to(metrics);
  return metrics;
}

bool RpcServer::drain() {
  listener_.reset();
  const bool answered = drain_.wait(kStopGrace);
  authenticator_.audit().flush();
  return answered;
}

RpcServer::~RpcServer() {
  drain();
  // A deadline that has passed cancels the calls in progress.
  if (server_) server_->Shutdown(std::chrono::system_clock::now());
}

}  // namespace farside::services
