#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "auth/access.hpp"
#include "rpc/authenticator.hpp"
#include "rpc/call_drain.hpp"
#include "rpc/call_meter.hpp"
#include "rpc/listener.hpp"
#include "rpc/probation.hpp"
#include "rpc/refuser.hpp"
#include "rpc/server_certificates.hpp"

// Both ends of a gRPC connection, with the settings that every one of Farside's has.
namespace farside::services {

/// A channel with a connection of its own. Only a fresh one makes gRPC look a name up again at
/// once, and the names of Pods resolve late.
std::shared_ptr<grpc::Channel> open_channel(const Access& access, bool probes_bandwidth = true);

/// A call's status, but UNAUTHENTICATED if the service has failed to prove that it knows the token.
grpc::Status explain_status(const grpc::Status& status, const Access& access);

/// Serves `services`, health and reflection over TLS until destroyed, which calls `drain` and then
/// cancels the calls that are left. While the process is short of file descriptors, calls on new
/// connections end with RESOURCE_EXHAUSTED and a message that names the limit.
class RpcServer final : Authenticator::Observer {
 public:
  using Log = std::function<void(const std::string&)>;

  /// `purpose` is for errors. The authenticator and the services must outlive this. `log` is called
  /// on any thread. Throws `Error`.
  RpcServer(
      Address address, std::string_view purpose, const Tls& tls, Authenticator& authenticator,
      std::initializer_list<grpc::Service*> services, Log log = [](const std::string&) {},
      void (*adjust)(grpc::ServerBuilder&) = nullptr);
  ~RpcServer();

  /// Makes the certificates and starts gRPC's server, which otherwise the first connection does.
  /// Throws `Error`.
  void start();

  /// Closes the port, waits as `CallDrain` does for `kStopGrace`, and flushes the audit log.
  /// Returns whether all those calls were answered.
  bool drain();

  /// With the port that was taken.
  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] Metrics metrics() const;

 private:
  void serve(Fd connection, std::string_view greeting, int reached_limit);
  void on_accepted(const grpc::ServerContextBase& context) override;
  void on_answered(const grpc::ServerContextBase& context) override;
  void on_replaced() override;
  /// gRPC tells nobody of a handshake that fails.
  void audit_failed_handshakes();
  [[nodiscard]] std::string describe_shortage(int limit) const;

  Address address_;
  std::string purpose_;
  bool has_own_certificate_;
  bool verifies_clients_;
  Authenticator& authenticator_;
  std::vector<grpc::Service*> services_;
  Log log_;
  void (*adjust_)(grpc::ServerBuilder&);
  CallMeter meter_;
  CallDrain drain_;
  ServerCertificates certificates_;
  /// The connections that may yet show a token, and those that are only being told why not.
  Probation expected_;
  Probation strangers_;
  std::atomic<std::uint64_t> refused_connections_{0};
  std::atomic<std::uint64_t> refused_handshakes_{0};

  std::mutex start_mutex_;
  std::optional<ConnectionInlet> inlet_;
  std::unique_ptr<grpc::Server> server_;
  /// Each is made on the listener's thread, when it is first needed.
  std::optional<Refuser> for_plaintext_;
  std::optional<Refuser> for_unknown_name_;
  std::optional<Refuser> for_shortage_;
  std::optional<Listener> listener_;
};

}  // namespace farside::services
