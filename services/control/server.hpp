#pragma once

#include <memory>

#include "common/address.hpp"
#include "common/metrics.hpp"
#include "common/tokens.hpp"
#include "control/coordinator.hpp"

namespace farside::services {

/// The control service on a port: gRPC, health and reflection around a `Coordinator`. Thread-safe.
class ControlServer {
 public:
  /// Serves until destroyed. Throws `Error` if it cannot listen.
  ControlServer(Address address, Tokens tokens, CoordinatorOptions options);
  ~ControlServer();

  /// With the port that was taken.
  [[nodiscard]] const Address& address() const { return address_; }

  [[nodiscard]] Metrics metrics() const;

  /// Waits, for at most `limit`, until every agent's call is over.
  void drain(Duration limit) const;

 private:
  class Service;

  Address address_;
  std::unique_ptr<Service> service_;
};

}  // namespace farside::services
