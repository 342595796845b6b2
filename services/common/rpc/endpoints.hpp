#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <initializer_list>
#include <memory>
#include <string_view>

#include "common/access.hpp"
#include "common/rpc/call_meter.hpp"
#include "common/rpc/gate.hpp"

// Both ends of a gRPC connection, with the settings that every one of Farside's has.
namespace farside::services {

/// A channel with a connection of its own. Only a fresh one makes gRPC look a name up again at
/// once, and the names of Pods resolve late.
std::shared_ptr<grpc::Channel> open_channel(const Access& access);

/// Serves `services`, health and reflection until destroyed, which cancels the calls in progress.
class RpcServer {
 public:
  /// `purpose` is for errors. The gate and the services must outlive this. Throws `Error`.
  RpcServer(Address address, std::string_view purpose, const Tls& tls, Gate& gate,
            std::initializer_list<grpc::Service*> services,
            void (*adjust)(grpc::ServerBuilder&) = nullptr);
  ~RpcServer();

  /// With the port that was taken.
  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] Metrics metrics() const { return meter_.metrics(); }

 private:
  Address address_;
  CallMeter meter_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace farside::services
