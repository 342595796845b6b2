#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <csignal>

#include "agent/launcher/children.hpp"
#include "cli/commands.hpp"
#include "cli/signals.hpp"
#include "control/server.hpp"

namespace farside::cli {

int serve_control(const ControlOptions& options) {
  const Signals signals({SIGINT, SIGTERM, SIGHUP});
  services::raise_file_limit();
  spdlog::logger log("control", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  log.set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %v");

  const services::ControlServer server(
      options.listen, services::Tokens::load(options.token_file),
      {.log = [&log](const std::string& line) { log.info("{}", line); }});
  std::optional<services::MetricsServer> metrics;
  if (options.metrics) {
    metrics.emplace(*options.metrics, [&server] { return server.metrics(); });
    log.info("metrics at http://{}/metrics", metrics->address().text());
  }
  log.info("listening on {}", server.address().text());
  log.info("stopping on signal {}", signals.next().ssi_signo);
  return 0;
}

}  // namespace farside::cli
