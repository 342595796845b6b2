#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <csignal>

#include "agent/launcher/children.hpp"
#include "cli/commands.hpp"
#include "cli/signals.hpp"
#include "cli/token_refresher.hpp"
#include "control/history.hpp"
#include "control/server.hpp"

namespace farside::cli {

int serve_control(const ControlOptions& options) {
  const Signals signals({SIGINT, SIGTERM, SIGHUP});
  services::raise_file_limit();
  spdlog::logger logger("control", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %v");
  const auto log = [&logger](const std::string& line) { logger.info("{}", line); };

  const auto tokens = services::Tokens::load(options.credentials.token_file);
  const auto tls = services::Tls::load(options.credentials.tls);
  services::CoordinatorOptions logic{.limits = options.limits, .log = log};
  std::optional<services::History> history;
  if (options.state_dir) {
    const auto& kept = history.emplace(*options.state_dir, options.limits.kept_jobs);
    logic.past = kept.load();
    logic.keep = [&](const services::Record& record) {
      try {
        kept.add(record);
      } catch (const Error& error) {
        log(error.what());  // A full disk must not stop jobs.
      }
    };
  }
  const services::ControlServer server(options.listen, tokens, tls, std::move(logic));
  std::optional<services::MetricsServer> metrics;
  if (options.metrics) {
    metrics.emplace(*options.metrics, [&server] { return server.metrics(); });
    log(concat("metrics at http://", metrics->address().text(), "/metrics"));
  }

  services::EventLoop loop;
  TokenRefresher refresher(loop, server, tokens, log);
  unsigned stop_signal = 0;
  const services::Watch watch(loop, signals.fd(), [&] {
    const unsigned number = signals.next().ssi_signo;
    if (number == SIGHUP) return refresher.refresh();
    stop_signal = number;
  });
  log(concat("listening on ", server.address().text(),
             tls.verify_clients ? " with mutual TLS"
             : tls.enabled()    ? " with TLS"
                                : ""));
  loop.run_until([&] { return stop_signal != 0; });
  log(concat("stopping on signal ", stop_signal));
  return 0;
}

}  // namespace farside::cli
