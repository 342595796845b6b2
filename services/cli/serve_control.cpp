#include "cli/commands.hpp"
#include "cli/standing_service.hpp"
#include "control/history_writer.hpp"
#include "control/server.hpp"

namespace farside::cli {

int serve_control(const ControlOptions& options) {
  StandingService service;
  const StandingService::Log& log = service.log();
  const auto tokens = services::Tokens::load(options.credentials.token_file);
  const auto tls = services::Tls::load(options.credentials.tls);
  services::CoordinatorOptions logic{.limits = options.limits, .log = log};
  std::optional<services::HistoryWriter> history;
  if (options.state_dir) {
    services::History stored(*options.state_dir, options.limits.kept_jobs);
    logic.past = stored.load();
    history.emplace(std::move(stored), log);
    logic.keep = [&](const services::Record& record) { history->add(record); };
    logic.log = [&](const std::string& line) {
      history->after_writes([&log, line] { log(line); });
    };
  }
  const services::ControlServer server(options.listen, tokens, tls, std::move(logic),
                                       history ? &*history : nullptr);
  using Caller = services::MetricsServer::Caller;
  const auto metrics = [&](const Caller& caller) {
    services::Metrics all = services::describe_process("control");
    services::append(all, server.metrics(caller));
    return all;
  };
  const auto targets = [&](const Caller& caller) { return server.targets(caller); };
  return service.run(server, tokens, tls, options.metrics, {metrics, targets});
}

}  // namespace farside::cli
