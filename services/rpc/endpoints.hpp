#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>

#include "auth/access.hpp"
#include "rpc/authenticator.hpp"
#include "rpc/call_meter.hpp"
#include "rpc/listener.hpp"

// Both ends of a gRPC connection, with the settings that every one of Farside's has.
namespace farside::services {

/// A channel with a connection of its own. Only a fresh one makes gRPC look a name up again at
/// once, and the names of Pods resolve late.
std::shared_ptr<grpc::Channel> open_channel(const Access& access);

/// Serves `services`, health and reflection until destroyed, which cancels the calls in progress.
/// While the process is short of file descriptors, calls on new connections end with
/// RESOURCE_EXHAUSTED and a message that names the limit.
class RpcServer {
 public:
  using Log = std::function<void(const std::string&)>;

  /// `purpose` is for errors. The authenticator and the services must outlive this. `log` is called
  /// on any thread. Throws `Error`.
  RpcServer(
      Address address, std::string_view purpose, const Tls& tls, Authenticator& authenticator,
      std::initializer_list<grpc::Service*> services, Log log = [](const std::string&) {},
      void (*adjust)(grpc::ServerBuilder&) = nullptr);
  ~RpcServer();

  /// With the port that was taken.
  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] Metrics metrics() const;

 private:
  class Refuser;

  Address address_;
  CallMeter meter_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  /// Made on the listener's thread, when it is first needed.
  std::unique_ptr<Refuser> refuser_;
  std::atomic<std::uint64_t> refused_{0};
  std::optional<Listener> listener_;
};

}  // namespace farside::services
