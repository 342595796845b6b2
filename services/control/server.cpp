#include "control/server.hpp"

#include "common/rpc/endpoints.hpp"
#include "control/control_metrics.hpp"
#include "control/services.hpp"

namespace farside::services {

struct ControlServer::Parts {
  Parts(Address address, Tokens tokens, const Tls& tls, CoordinatorOptions options)
      : gate(std::move(tokens)),
        core(std::move(options)),
        server(std::move(address), "the control service", tls, gate,
               {bootstrap.get(), admin.get()}) {}

  Gate gate;
  Core core;
  std::unique_ptr<grpc::Service> bootstrap = make_bootstrap_service(core, gate);
  std::unique_ptr<grpc::Service> admin = make_admin_service(core, gate);
  RpcServer server;
};

ControlServer::ControlServer(Address address, Tokens tokens, const Tls& tls,
                             CoordinatorOptions options)
    : parts_(std::make_unique<Parts>(std::move(address), std::move(tokens), tls,
                                     std::move(options))) {}

ControlServer::~ControlServer() = default;

const Address& ControlServer::address() const { return parts_->server.address(); }

Metrics ControlServer::metrics() const {
  Metrics metrics = parts_->server.metrics();
  Family("farside_control_denied_calls_total", "Calls refused for a missing or wrong token.")
      .add({}, static_cast<double>(parts_->gate.denied()))
      .append_to(metrics);
  parts_->core.with([&](const Coordinator& logic) { append(metrics, logic.metrics()); });
  return metrics;
}

std::string ControlServer::targets() const {
  std::vector<ScrapeTarget> targets;
  parts_->core.with([&](const Coordinator& logic) { targets = logic.targets(); });
  return describe_targets(targets);
}

void ControlServer::accept(Tokens tokens) const { parts_->gate.replace(std::move(tokens)); }

void ControlServer::drain(Duration limit) const {
  parts_->core.with([](Coordinator& coordinator) { coordinator.wind_down(); });
  parts_->core.drain(limit);
}

}  // namespace farside::services
