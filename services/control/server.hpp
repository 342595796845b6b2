#pragma once

#include <memory>

#include "auth/audit_log.hpp"
#include "auth/tls.hpp"
#include "auth/tokens.hpp"
#include "common/address.hpp"
#include "control/core.hpp"
#include "metrics/metrics_server.hpp"

namespace farside::services {

/// The control service on a port: gRPC, health and reflection around a `Coordinator`. Thread-safe.
class ControlServer {
 public:
  /// Serves until destroyed. Throws `Error` if it cannot listen. If `options.keep` writes to a
  /// `history`, which must outlive this, answers wait for that.
  ControlServer(Address address, Tokens tokens, const Tls& tls, CoordinatorOptions options,
                HistoryWriter* history = nullptr);
  ~ControlServer();

  /// With the port that was taken.
  [[nodiscard]] const Address& address() const;

  /// For a `LocalCall`.
  [[nodiscard]] Core& core() const;

  [[nodiscard]] AuditLog& audit() const;
  [[nodiscard]] Metrics metrics() const;

  /// The pages `/metrics` and `/targets`. They name only the jobs for which the caller's token has
  /// the scope `metrics`, and throw `Error` for a token that is wrong or lacks it.
  [[nodiscard]] Metrics metrics(const MetricsServer::Caller& caller) const;
  [[nodiscard]] std::string targets(const MetricsServer::Caller& caller) const;

  /// Replaces the tokens, and ends the calls that the new ones do not allow.
  void accept(Tokens tokens) const;

  /// Waits, for at most `limit`, until agents and watchers have heard the end of every job.
  void drain(Duration limit) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace farside::services
