#include "cli/standing_service.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <csignal>

#include "agent/launcher/children.hpp"

namespace farside::cli {

StandingService::StandingService(const char* pattern) : signals_({SIGINT, SIGTERM, SIGHUP}) {
  services::raise_file_limit();
  const auto logger = std::make_shared<spdlog::logger>(
      "farside", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern(pattern);
  log_ = [logger](const std::string& line) { logger->info("{}", line); };
}

int StandingService::wait_for_stop(TokenRefresher& refresher, const services::Address& address,
                                   const services::Tls& tls) {
  unsigned stop_signal = 0;
  const services::Watch watch(loop_, signals_.fd(), [&] {
    const unsigned number = signals_.next().ssi_signo;
    if (number == SIGHUP) return refresher.refresh();
    stop_signal = number;
  });
  log_(concat("listening on ", address.text(),
              tls.verify_clients ? " with mutual TLS"
              : tls.enabled()    ? " with TLS"
                                 : ""));
  loop_.run_until([&] { return stop_signal != 0; });
  log_(concat("stopping on signal ", stop_signal));
  return 0;
}

}  // namespace farside::cli
