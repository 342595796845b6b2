#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/signals.hpp"
#include "cli/token_refresher.hpp"
#include "common/log_writer.hpp"
#include "common/metrics_server.hpp"
#include "common/tls.hpp"

namespace farside::cli {

/// What a service that is a process of its own has around its server: a log, metrics, tokens that
/// are read again, and signals. Make it before other threads exist.
class StandingService {
 public:
  using Log = std::function<void(const std::string&)>;

  /// The log's lines take spdlog's `pattern`.
  explicit StandingService(const char* pattern = "%Y-%m-%dT%H:%M:%S.%e%z %v");

  /// Never blocks.
  [[nodiscard]] const Log& log() const { return log_; }
  services::EventLoop& loop() { return loop_; }

  /// Until a signal says to stop. Returns the exit code.
  template <class Server>
  int run(const Server& server, services::Tokens tokens, const services::Tls& tls,
          const std::optional<services::Address>& metrics_address,
          services::MetricsServer::Sources sources) {
    std::optional<services::MetricsServer> metrics;
    if (metrics_address) {
      metrics.emplace(*metrics_address, with_own_metrics(std::move(sources)));
      log_(concat("metrics at http://", metrics->address().text(), "/metrics"));
    }
    TokenRefresher refresher(
        loop_, tokens, [&] { server.accept(tokens); }, log_);
    refresher.keep_refreshing();
    return wait_for_stop(refresher, server.address(), tls);
  }

 private:
  [[nodiscard]] services::MetricsServer::Sources with_own_metrics(
      services::MetricsServer::Sources sources) const;
  int wait_for_stop(TokenRefresher& refresher, const services::Address& address,
                    const services::Tls& tls);

  Signals signals_;
  services::LogWriter writer_;
  Log log_;
  services::EventLoop loop_;
};

}  // namespace farside::cli
