#include "gateway/server.hpp"

#include "common/names.hpp"
#include "common/time.hpp"
#include "gateway/limits.hpp"
#include "gateway/services.hpp"
#include "gateway/status_error.hpp"
#include "rpc/endpoints.hpp"

namespace farside::services {
namespace {

constexpr Duration kSweepInterval = std::chrono::minutes(1);

void bound_memory(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxGatewayRequestBytes);
  // Left alone gRPC widens each stream's window, and buffers megabytes for every fast writer.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, static_cast<int>(kPieceBytes));
}

/// What a client of the control service should dial. Empty for the service's own host.
std::string host_to_announce(const Address& own, const Address& control) {
  if (!own.is_wildcard()) return own.host;
  const std::string local = route_to(control).local;
  return Address{local}.is_loopback() ? "" : local;
}

}  // namespace

struct GatewayServer::Parts {
  Parts(Address address, Tokens tokens, const Tls& tls, const Access& access,
        std::function<void(const std::string&)> log)
      : control(access.address),
        authenticator(std::move(tokens), log),
        shared(access, log),
        server(std::move(address), "the gateway", tls, authenticator, {gateway.get(), admin.get()},
               std::move(log), bound_memory) {
    server.start();
  }

  /// Makes the directory forget the keys that an earlier form of the gateway's token has fetched.
  void follow_own_token() {
    std::optional<v1::GetAccessResponse> now = shared.control.own_access();
    if (!now) return;
    if (!now->scopes().empty()) token_known = Clock::now();
    // In a rotation the control service may read its file up to 2 s before the gateway does.
    if (now->scopes().empty() && Clock::now() < token_known + std::chrono::seconds(3)) return;
    now->clear_history();
    now->clear_name();
    now->clear_version();
    const std::optional<std::string> before = std::exchange(own_access, now->SerializeAsString());
    if (now->scopes().empty() || (before && before != own_access)) {
      shared.directory.forget_all();
    }
  }

  Address control;
  std::optional<std::string> own_access;
  TimePoint token_known;
  Authenticator authenticator;
  GatewayParts shared;
  std::unique_ptr<grpc::Service> gateway = make_gateway_service(shared, authenticator);
  std::unique_ptr<grpc::Service> admin = make_admin_relay(shared, authenticator);
  RpcServer server;
  absl::StatusCode last_error = absl::StatusCode::kOk;
  TimePoint next_sweep;
};

GatewayServer::GatewayServer(Address address, Tokens tokens, const Tls& tls, const Access& control,
                             std::function<void(const std::string&)> log)
    : parts_(std::make_unique<Parts>(std::move(address), std::move(tokens), tls, control,
                                     std::move(log))) {}

GatewayServer::~GatewayServer() = default;

bool GatewayServer::drain() {
  parts_->shared.stopping = true;
  return parts_->server.drain();
}

const Address& GatewayServer::address() const { return parts_->server.address(); }

AuditLog& GatewayServer::audit() const { return parts_->authenticator.audit(); }

Metrics GatewayServer::metrics() const {
  Metrics metrics = parts_->shared.counters.metrics();
  append(metrics, parts_->server.metrics());
  return metrics;
}

void GatewayServer::accept(Tokens tokens) const {
  parts_->shared.control.set_authorization(tokens.authorization());
  parts_->authenticator.replace(std::move(tokens));
}

void GatewayServer::tend() {
  parts_->shared.revoked.cancel_overdue();
  parts_->follow_own_token();
  v1::AnnounceGatewayRequest request;
  request.mutable_address()->set_host(host_to_announce(address(), parts_->control));
  request.mutable_address()->set_port(address().port);
  try {
    parts_->shared.control.call(request);
    parts_->last_error = absl::StatusCode::kOk;
  } catch (const StatusError& refusal) {
    if (std::exchange(parts_->last_error, refusal.code()) != refusal.code()) {
      parts_->shared.log("clients must be given this gateway's address: " +
                         plain_text(refusal.what()));
    }
  }
  if (Clock::now() < parts_->next_sweep) return;
  parts_->next_sweep = Clock::now() + kSweepInterval;
  parts_->shared.directory.sweep();
}

}  // namespace farside::services
