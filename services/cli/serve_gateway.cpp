#include <malloc.h>

#include "base/process.hpp"
#include "cli/commands.hpp"
#include "common/limits.hpp"
#include "daemon/standing_service.hpp"
#include "gateway/server.hpp"
#include "launcher/child_gateway.hpp"

namespace farside::services::cli {
namespace {

/// Pieces come and go all the time, and by default each would be mapped and faulted in afresh.
void keep_pieces_in_heap() {
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  mallopt(M_ARENA_MAX, 4);
}

int run_gateway(StandingService& service, const Tokens& tokens, const ChildGateway::Orders& orders,
                const std::optional<Address>& metrics) {
  keep_pieces_in_heap();
  GatewayServer server(orders.listen, tokens, orders.tls, orders.control, service.log());
  Timer timer(service.loop());
  const std::function<void()> tend = [&] {
    server.tend();
    timer.start(kAnnounceInterval, tend);
  };
  tend();
  const int code = service.run(server, tokens, orders.tls, metrics,
                               {[&](const MetricsServer::Caller&) { return server.metrics(); }});
  // The writes that are left are in the audit log once the destructor has cancelled them.
  if (!server.drain()) return code;
  // That takes gRPC up to 5 s if a client has stopped reading.
  service.flush_log();
  flush_and_quit(code);
}

}  // namespace

int serve_gateway(const GatewayOptions& options) {
  StandingService service;
  const auto tokens = Tokens::load(options.credentials.token_file);
  const auto tls = Tls::load(options.credentials.tls);
  return run_gateway(service, tokens,
                     {options.listen, tls, {options.control, tokens.authorization(), tls}},
                     options.metrics);
}

int serve_child_gateway() {
  ChildGateway::Orders orders = ChildGateway::take_orders();
  StandingService service("gateway");
  const auto load_tokens = [&] {
    try {
      return Tokens::load(orders.token_file);
    } catch (const Error&) {
      // The parent has made its token up, or read it from a pipe.
      return Tokens::parse(orders.control.token(), "the job's token");
    }
  };
  Tokens tokens = load_tokens();
  tokens.accept_derived(orders.key_purpose);
  // The file may have changed since the job's start.
  orders.control.authorization = tokens.authorization();
  return run_gateway(service, tokens, orders, std::nullopt);
}

}  // namespace farside::services::cli
