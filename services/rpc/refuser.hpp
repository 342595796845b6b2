#pragma once

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <memory>

#include "rpc/authenticator.hpp"

namespace farside::services {

/// Gives a server connections that `Listener` has accepted. gRPC's own listener stops for good when
/// accept fails for want of a descriptor.
class ConnectionInlet {
 public:
  /// It must outlive the server that `builder` makes.
  ConnectionInlet(grpc::ServerBuilder& builder,
                  std::shared_ptr<grpc::ServerCredentials> credentials);

  /// The server owns the connection from now on.
  void hand_over(int connection) const;

 private:
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
};

/// A server that answers health checks, ends each other call with one status, and soon closes each
/// connection.
class Refuser final : public grpc::CallbackGenericService {
 public:
  /// `authenticator` audits the refusals.
  Refuser(grpc::Status status, std::shared_ptr<grpc::ServerCredentials> credentials,
          Authenticator& authenticator);
  ~Refuser() override { server_->Shutdown(std::chrono::system_clock::now()); }

  void take(int connection) const { inlet_->hand_over(connection); }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override;

  grpc::Status status_;
  std::unique_ptr<ConnectionInlet> inlet_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace farside::services
