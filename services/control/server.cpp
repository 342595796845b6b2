#include "control/server.hpp"

#include "base/failure.hpp"
#include "control/control_metrics.hpp"
#include "control/services.hpp"
#include "rpc/endpoints.hpp"
#include "rpc/status.hpp"

namespace farside::services {

struct ControlServer::Parts {
  Parts(Address address, Tokens tokens, const Tls& tls, CoordinatorOptions options,
        HistoryWriter* history)
      : log(options.log),
        embedded(options.embedded),
        authenticator(std::move(tokens), log),
        core(std::move(options), history),
        server(std::move(address), "the control service", tls, authenticator,
               {bootstrap.get(), admin.get()}, log) {
    // Nobody but its own agent may ever call an embedded one.
    if (!embedded) server.start();
  }

  /// Tells of a job whether `caller` may see its name.
  std::function<bool(const std::string&)> jobs_shown_to(const MetricsServer::Caller& caller) {
    if (caller.authorization.empty()) return [](const std::string&) { return false; };
    const absl::StatusOr<Grant> grant = authenticator.check(caller.authorization);
    try {
      if (!grant.ok()) fail(ErrorCode::kDenied, "the token is wrong, or has expired");
      grant->require(Scope::kMetrics);
    } catch (const Error& error) {
      if (grant.ok()) authenticator.count_denial();
      authenticator.audit(AuditLog::Kind::kRefusal, caller.authorization, {caller.host},
                          "a page of metrics", to_status(error));
      throw;
    }
    return [grant = *grant](const std::string& job) { return grant.covers(job); };
  }

  RpcServer::Log log;
  bool embedded;
  Authenticator authenticator;
  Core core;
  std::unique_ptr<grpc::Service> bootstrap = make_bootstrap_service(core, authenticator);
  std::unique_ptr<grpc::Service> admin = make_admin_service(core, authenticator);
  RpcServer server;
};

ControlServer::ControlServer(Address address, Tokens tokens, const Tls& tls,
                             CoordinatorOptions options, HistoryWriter* history)
    : parts_(std::make_unique<Parts>(std::move(address), std::move(tokens), tls, std::move(options),
                                     history)) {}

ControlServer::~ControlServer() {
  parts_->core.with([](Coordinator& coordinator) { coordinator.prepare_to_stop(); });
}

AuditLog& ControlServer::audit() const { return parts_->authenticator.audit(); }

const Address& ControlServer::address() const { return parts_->server.address(); }

Core& ControlServer::core() const { return parts_->core; }

Metrics ControlServer::metrics() const {
  Metrics metrics = parts_->server.metrics();
  Family("farside_control_denied_calls_total", "Calls refused for their token or its rights.")
      .add({}, static_cast<double>(parts_->authenticator.denied()))
      .append_to(metrics);
  parts_->core.with([&](const Coordinator& logic) { append(metrics, logic.metrics()); });
  if (const HistoryWriter* history = parts_->core.history()) append(metrics, history->metrics());
  return metrics;
}

Metrics ControlServer::metrics(const MetricsServer::Caller& caller) const {
  const auto shown = parts_->jobs_shown_to(caller);
  Metrics all = metrics();
  keep_jobs(all, shown);
  return all;
}

std::string ControlServer::targets(const MetricsServer::Caller& caller) const {
  const auto shown = parts_->jobs_shown_to(caller);
  std::vector<ScrapeTarget> targets;
  parts_->core.with([&](const Coordinator& logic) { targets = logic.targets(); });
  return describe_targets(targets, caller.host, shown);
}

void ControlServer::accept(Tokens tokens) const {
  parts_->authenticator.replace(std::move(tokens));
}

void ControlServer::drain(Duration limit) const {
  parts_->core.with([](Coordinator& coordinator) { coordinator.wind_down(); });
  parts_->core.drain(limit);
}

}  // namespace farside::services
