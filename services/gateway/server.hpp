#pragma once

#include <functional>
#include <memory>

#include "auth/access.hpp"
#include "auth/audit_log.hpp"
#include "auth/tokens.hpp"
#include "metrics/metrics.hpp"

namespace farside::services {

/// A gateway on a port, for all jobs of one control service.
class GatewayServer {
 public:
  /// Serves until destroyed. `log` is called on any thread. Throws `Error` if it cannot listen.
  GatewayServer(Address address, Tokens tokens, const Tls& tls, const Access& control,
                std::function<void(const std::string&)> log);
  ~GatewayServer();

  /// With the port that was taken.
  [[nodiscard]] const Address& address() const;

  [[nodiscard]] AuditLog& audit() const;
  [[nodiscard]] Metrics metrics() const;
  void accept(Tokens tokens) const;

  /// Announces it to the control service, and closes idle connections to ranks. One thread calls
  /// this every `kAnnounceInterval`.
  void tend();

  /// Refuses new calls, and lets the writes in progress end. Returns whether they all have.
  bool drain();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace farside::services
