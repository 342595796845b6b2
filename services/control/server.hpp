#pragma once

#include <memory>

#include "common/address.hpp"
#include "common/metrics.hpp"
#include "common/tls.hpp"
#include "common/tokens.hpp"
#include "control/coordinator.hpp"

namespace farside::services {

/// The control service on a port: gRPC, health and reflection around a `Coordinator`. Thread-safe.
class ControlServer {
 public:
  /// Serves until destroyed. Throws `Error` if it cannot listen.
  ControlServer(Address address, Tokens tokens, const Tls& tls, CoordinatorOptions options);
  ~ControlServer();

  /// With the port that was taken.
  [[nodiscard]] const Address& address() const;

  [[nodiscard]] Metrics metrics() const;
  /// The live jobs' agents, in the JSON of Prometheus's HTTP service discovery.
  [[nodiscard]] std::string targets() const;

  /// Replaces the tokens. Agents that are attached stay so.
  void accept(Tokens tokens) const;

  /// Waits, for at most `limit`, until agents and watchers have heard the end of every job.
  void drain(Duration limit) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace farside::services
