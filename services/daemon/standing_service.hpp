#pragma once

#include <functional>
#include <optional>
#include <string>

#include "auth/audit_log.hpp"
#include "auth/tls.hpp"
#include "daemon/log_writer.hpp"
#include "daemon/signals.hpp"
#include "daemon/token_refresher.hpp"
#include "metrics/metrics_server.hpp"

namespace farside::services {

/// What a service that is a process of its own has around its server: a log, metrics, tokens that
/// are read again, and signals. Make it before other threads exist.
class StandingService {
 public:
  using Log = std::function<void(const std::string&)>;

  /// With `name_in_job` the log is a job's standard error. Its lines then have that name in place
  /// of the time, and none tells of the stop.
  explicit StandingService(const char* name_in_job = nullptr);

  /// Never blocks.
  [[nodiscard]] const Log& log() const { return log_; }
  void flush_log() const { writer_.flush(); }
  EventLoop& loop() { return loop_; }

  /// Until a signal says to stop. Returns the exit code.
  template <class Server>
  int run(const Server& server, Tokens tokens, const Tls& tls,
          const std::optional<Address>& metrics_address, MetricsServer::Sources sources) {
    std::optional<MetricsServer> metrics;
    if (metrics_address) {
      metrics.emplace(*metrics_address, with_own_metrics(std::move(sources)));
      log_(concat("metrics at http://", metrics->address().text(), "/metrics"));
    }
    TokenRefresher refresher(
        loop_, tokens, [&] { server.accept(tokens); }, log_);
    refresher.keep_refreshing();
    keep_flushing(server.audit());
    return wait_for_stop(refresher, server.address(), tls);
  }

 private:
  [[nodiscard]] MetricsServer::Sources with_own_metrics(MetricsServer::Sources sources) const;
  void keep_flushing(AuditLog& audit);
  int wait_for_stop(TokenRefresher& refresher, const Address& address, const Tls& tls);

  bool in_job_;
  Signals signals_;
  LogWriter writer_;
  Log log_;
  EventLoop loop_;
  Timer audit_timer_{loop_};
};

}  // namespace farside::services
