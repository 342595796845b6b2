#include "rpc/refuser.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "rpc/listener.hpp"
#include "rpc/reflection_guard.hpp"
#include "rpc/refusal_audit.hpp"

namespace farside::services {

ConnectionInlet::ConnectionInlet(grpc::ServerBuilder& builder,
                                 std::shared_ptr<grpc::ServerCredentials> credentials)
    : credentials_(std::move(credentials)),
      acceptor_(builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials_)) {}

void ConnectionInlet::hand_over(int connection) const {
  // gRPC sets these only on the sockets that it listens on itself. The second is its default for
  // the answer to a keepalive.
  const int on = 1;
  const int timeout_ms = 20'000;
  setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(connection, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms, sizeof timeout_ms);
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters{
      .fd = connection};
  acceptor_->HandleNewConnection(&parameters);
}

Refuser::Refuser(grpc::Status status, std::shared_ptr<grpc::ServerCredentials> credentials,
                 Authenticator& authenticator)
    : status_(std::move(status)) {
  grpc::ServerBuilder builder;
  for (const char* limit : {GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, GRPC_ARG_MAX_CONNECTION_AGE_MS,
                            GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS}) {
    builder.AddChannelArgument(limit, static_cast<int>(Listener::kRefusalTime.count() / 2));
  }
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 4);
  builder.SetMaxReceiveMessageSize(4096);
  builder.RegisterCallbackGenericService(this);
  // gRPC adds reflection to every server of the process.
  Interceptors interceptors;
  interceptors.push_back(
      guard_reflection([this](const grpc::ServerContextBase&) { return status_; }));
  interceptors.push_back(audit_refusals(authenticator));
  builder.experimental().SetInterceptorCreators(std::move(interceptors));
  inlet_ = std::make_unique<ConnectionInlet>(builder, std::move(credentials));
  server_ = builder.BuildAndStart();
}

grpc::ServerGenericBidiReactor* Refuser::CreateReactor(
    grpc::GenericCallbackServerContext* /*context*/) {
  struct Refusal final : grpc::ServerGenericBidiReactor {
    void OnDone() override { delete this; }
  };
  auto* refusal = new Refusal;
  refusal->Finish(status_);
  return refusal;
}

}  // namespace farside::services
