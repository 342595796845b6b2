#include "cli/commands.hpp"
#include "control/history_writer.hpp"
#include "control/server.hpp"
#include "daemon/standing_service.hpp"

namespace farside::services::cli {

int serve_control(const ControlOptions& options) {
  StandingService service;
  const StandingService::Log& log = service.log();
  const auto tokens = Tokens::load(options.credentials.token_file);
  const auto tls = Tls::load(options.credentials.tls);
  CoordinatorOptions logic{.limits = options.limits, .log = log};
  std::optional<HistoryWriter> history;
  if (options.state_dir) {
    History stored(*options.state_dir);
    logic.past = stored.load();
    history.emplace(std::move(stored), log);
    logic.keep = [&](const Record& record) { history->add(record); };
    logic.drop = [&](const AttemptId& attempt) { history->drop(attempt); };
    logic.recall = [&](Record& record) { history->history().read_details(record); };
    logic.log = [&](const std::string& line) {
      history->after_writes([&log, line] { log(line); });
    };
  }
  const ControlServer server(options.listen, tokens, tls, std::move(logic),
                             history ? &*history : nullptr);
  using Caller = MetricsServer::Caller;
  const auto metrics = [&](const Caller& caller) {
    Metrics all = describe_process("control");
    append(all, server.metrics(caller));
    return all;
  };
  const auto targets = [&](const Caller& caller) { return server.targets(caller); };
  return service.run(server, tokens, tls, options.metrics, {metrics, targets});
}

}  // namespace farside::services::cli
