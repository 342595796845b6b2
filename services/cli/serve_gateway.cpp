#include <malloc.h>

#include "cli/child_gateway.hpp"
#include "cli/commands.hpp"
#include "cli/standing_service.hpp"
#include "common/limits.hpp"
#include "gateway/server.hpp"

namespace farside::cli {
namespace {

/// Pieces come and go all the time, and by default each would be mapped and faulted in afresh.
void keep_pieces_in_heap() {
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  mallopt(M_ARENA_MAX, 4);
}

int run_gateway(StandingService& service, const services::Tokens& tokens,
                const ChildGateway::Orders& orders, const std::optional<Address>& metrics) {
  keep_pieces_in_heap();
  services::GatewayServer server(orders.listen, tokens, orders.tls, orders.control, service.log());
  services::Timer timer(service.loop());
  const std::function<void()> tend = [&] {
    server.tend();
    timer.start(services::kAnnounceInterval, tend);
  };
  tend();
  return service.run(server, tokens, orders.tls, metrics,
                     {[&](const services::MetricsServer::Caller&) { return server.metrics(); }});
}

}  // namespace

int serve_gateway(const GatewayOptions& options) {
  StandingService service;
  const auto tokens = services::Tokens::load(options.credentials.token_file);
  const auto tls = services::Tls::load(options.credentials.tls);
  return run_gateway(service, tokens,
                     {options.listen, tls, {options.control, tokens.authorization(), tls}},
                     options.metrics);
}

int serve_child_gateway() {
  ChildGateway::Orders orders = ChildGateway::take_orders();
  StandingService service("farside: gateway: %v");
  const auto load_tokens = [&] {
    try {
      return services::Tokens::load(orders.token_file);
    } catch (const Error&) {
      // The parent has made its token up, or read it from a pipe.
      const std::string& shown = orders.control.authorization;
      return services::Tokens::parse(shown.substr(shown.find(' ')), "the job's token");
    }
  };
  services::Tokens tokens = load_tokens();
  tokens.accept_derived(orders.key_purpose);
  // The file may have changed since the job's start.
  orders.control.authorization = tokens.authorization();
  return run_gateway(service, tokens, orders, std::nullopt);
}

}  // namespace farside::cli
