#include "cli/commands.hpp"
#include "cli/standing_service.hpp"
#include "control/history.hpp"
#include "control/server.hpp"

namespace farside::cli {

int serve_control(const ControlOptions& options) {
  StandingService service;
  const StandingService::Log& log = service.log();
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
  const auto metrics = [&] {
    services::Metrics all = services::describe_process("control");
    services::append(all, server.metrics());
    return all;
  };
  return service.run(server, tokens, tls, options.metrics,
                     {.metrics = metrics, .targets = [&] { return server.targets(); }});
}

}  // namespace farside::cli
