#include "launcher/host_services.hpp"

#include <absl/strings/str_join.h>

#include <cstdio>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "launcher/local_link.hpp"
#include "launcher/own_limits.hpp"

namespace farside::services {
namespace {

constexpr Duration kDrainTime = std::chrono::seconds(2);

/// Whether the control service is one that only this agent and this user's commands will call.
bool is_private(const HostOptions& options) { return !options.control && !options.listen; }

/// Other hosts know this one by a name or number that it may not be able to bind, or that means
/// loopback here, so a job that spans hosts listens on every interface.
Address listen_address(const HostOptions& options) {
  if (options.listen) return *options.listen;
  if (!options.control) return {};
  if (options.control->is_loopback()) return *options.control;
  return {"0.0.0.0", options.control->port};
}

}  // namespace

HostServices::HostServices(EventLoop& loop, HostOptions options, int ranks)
    : loop_(loop),
      options_(std::move(options)),
      tls_(Tls::load(options_.credentials.tls)),
      status_(options_.job.value()),
      // The ranks' standard error is no place for a service's log.
      refresher_(
          loop, tokens_, [this] { take_new_tokens(); }, [](const std::string&) {}) {
  fit_agent_to_limits(ranks);
  check_name("job", *options_.job);
  std::optional<SlurmStep> step;
  if (options_.slurm_step) step = SlurmStep::of_this_task();
  const bool spans_nodes = step && step->spans_nodes;
  tokens_ = Tokens::load(options_.credentials.token_file, is_private(options_) && !spans_nodes);
  access_ = {options_.control.value_or(Address()), tokens_.authorization(), tls_};
  if (step && (spans_nodes || !options_.listen)) meet_in_step(*step);
  if (!control_ && candidates_.empty() && (!options_.control || options_.embed_control)) {
    embed_control(listen_address(options_));
  }
  one_machine_ = !spans_nodes && access_.address.is_loopback() &&
                 options_.listen.value_or(Address()).is_loopback();
  if (!options_.metrics) return;
  const auto collect = [this](const MetricsServer::Caller&) {
    Metrics metrics = status_.metrics();
    if (!control_) return metrics;
    append(metrics, control_->metrics());
    // Other jobs may use an embedded service too.
    keep_jobs(metrics, [&](const std::string& job) { return job == *options_.job; });
    return metrics;
  };
  metrics_.emplace(*options_.metrics, MetricsServer::Sources{collect});
}

void HostServices::meet_in_step(const SlurmStep& step) {
  if (!step.on_first_node) {
    for (const int port : step.ports()) {
      candidates_.emplace_back([this, step, port] {
        return Access{{step.first_node, port}, "Bearer " + step.key(tokens_, port), tls_};
      });
    }
    access_ = candidates_.front()();
    return;
  }
  for (const int port : step.ports()) {
    try {
      return embed_control({"0.0.0.0", port}, step.key_purpose(port));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kSystem) throw;
    }
  }
  // A job on one node needs the port only to be looked at from others.
  if (!step.spans_nodes) return;
  fail(ErrorCode::kSystem, "the ports ", absl::StrJoin(step.ports(), ", "), " of ", step.first_node,
       " are all in use; run the step again, or set FARSIDE_CONTROL to a control service");
}

HostServices::~HostServices() {
  stop_gateway();
  if (control_) control_->drain(kDrainTime);
  if (stand_in_) stand_in_->drain(kDrainTime);
}

void HostServices::embed_control(const Address& address, const std::string& key_purpose) {
  // On one node of a step, a certificate for that node's name may be given or not.
  const Tls tls = is_private(options_) && tls_.certificate.empty() ? Tls() : tls_;
  Tokens tokens = tokens_;
  tokens.accept_derived(key_purpose);
  control_.emplace(address, tokens, tls,
                   CoordinatorOptions{.embedded = true, .start_gateway = [this] {
                                        loop_.post([this] { start_gateway(); });
                                      }});
  tokens_ = std::move(tokens);
  if (!options_.control) {
    access_.address = control_->address();
    if (!key_purpose.empty()) access_.address.host = Address().host;
  }
  access_.tls = tls_.trusting_token();
  refresher_.keep_refreshing();
  discovery_.emplace(loop_, access_);
  gateway_ = std::make_unique<ChildGateway>(ChildGateway::Orders{
      options_.gateway, tls, access_, options_.credentials.token_file, key_purpose});
}

Access HostServices::access_to_stand_in(const Address& address) const {
  return {address, tokens_.authorization(), tls_.trusting_token()};
}

int HostServices::stand_in_at(const std::string& address) {
  if (control_) fail(ErrorCode::kAlreadyExists, "this host serves one already");
  const Tls tls = tls_.verify_clients ? tls_ : Tls();
  stand_in_.emplace(Address{address, 0}, tokens_, tls,
                    CoordinatorOptions{.embedded = true, .start_gateway = [this] {
                                         loop_.post([this] { start_gateway(); });
                                       }});
  stand_in_access_ = access_to_stand_in(stand_in_->address());
  discovery_.emplace(loop_, stand_in_access_);
  gateway_ = std::make_unique<ChildGateway>(ChildGateway::Orders{
      Address{address, 0}, tls, stand_in_access_, options_.credentials.token_file, ""});
  return stand_in_->address().port;
}

void HostServices::stop_standing_in() {
  // The job goes on, and waiting for the gateway would hold up the agent's heartbeats.
  if (gateway_) gateway_->ask_to_stop();
  former_gateway_ = std::move(gateway_);
  discovery_.reset();
  stand_in_.reset();
}

void HostServices::take_new_tokens() {
  stand_in_access_.authorization = access_.authorization = tokens_.authorization();
  if (stand_in_) stand_in_->accept(tokens_);
  if (control_) control_->accept(tokens_);
}

void HostServices::start_gateway() {
  try {
    if (gateway_) gateway_->start();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "farside: %s; the job goes on without it\n", error.what());
  }
}

Agent::Options HostServices::agent_options() {
  const auto dialer_for = [this](std::function<Access()> access) {
    return grpc_dialer(loop_, [this, access = std::move(access)] {
      refresher_.refresh();
      return access();
    });
  };
  std::vector<Dialer> dialers;
  dialers.reserve(candidates_.size());
  for (const auto& candidate : candidates_) dialers.push_back(dialer_for(candidate));
  const bool is_local = control_ && access_.address.is_loopback();
  return {.job = *options_.job,
          .control = access_.address,
          .dialer = is_local          ? local_dialer(loop_, *control_)
                    : dialers.empty() ? dialer_for([this] { return access_; })
                                      : searching_dialer(loop_, std::move(dialers)),
          .stand_in = {.start = [this](const std::string& address) { return stand_in_at(address); },
                       .stop = [this] { stop_standing_in(); },
                       .dialer =
                           [=, this](const Address& address) {
                             return dialer_for([=, this] { return access_to_stand_in(address); });
                           }},
          .join_timeout = options_.join_timeout,
          .why_after = options_.why_after,
          .ring = {.listen = {.port = options_.peer_port},
                   .tls = tls_,
                   .timeout = options_.host_timeout},
          .one_machine = one_machine_,
          .metrics = metrics_ ? std::optional(metrics_->address()) : std::nullopt,
          .unnamed = options_.unnamed,
          .recording = options_.recording};
}

std::optional<std::string> HostServices::notice() const {
  if (!metrics_ || options_.metrics->port != 0) return std::nullopt;
  return concat("metrics at http://", metrics_->address().text(), "/metrics");
}

}  // namespace farside::services
