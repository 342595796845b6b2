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
  ControlSummary summary;
  parts_->core.with([&](const Coordinator& coordinator) { summary = coordinator.summary(); });
  return control_metrics(summary, parts_->gate.denied());
}

void ControlServer::accept(Tokens tokens) const { parts_->gate.replace(std::move(tokens)); }

void ControlServer::drain(Duration limit) const {
  parts_->core.with([](Coordinator& coordinator) { coordinator.wind_down(); });
  parts_->core.drain(limit);
}

}  // namespace farside::services
