#include "cli/host_services.hpp"

#include <cstdio>

#include "base/text.hpp"
#include "cli/own_limits.hpp"
#include "common/names.hpp"

namespace farside::cli {
namespace {

constexpr Duration kLastWords = std::chrono::seconds(2);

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

HostServices::HostServices(services::EventLoop& loop, HostOptions options, int ranks)
    : loop_(loop),
      options_(std::move(options)),
      tls_(services::Tls::load(options_.credentials.tls)),
      status_(options_.job.value()) {
  fit_agent_to_limits(ranks);
  services::check_name("job", *options_.job);
  const auto tokens = services::Tokens::load(options_.credentials.token_file, is_private(options_));
  access_ = {options_.control.value_or(Address()), tokens.authorization(), tls_};
  if (!options_.control || options_.embed_control) embed_control(tokens);
  if (options_.metrics) {
    metrics_.emplace(*options_.metrics, [this] {
      services::Metrics metrics = status_.metrics();
      if (control_) {
        for (auto& family : control_->metrics()) metrics.push_back(std::move(family));
      }
      return metrics;
    });
  }
}

HostServices::~HostServices() {
  if (control_) control_->drain(kLastWords);
}

void HostServices::embed_control(const services::Tokens& tokens) {
  const services::Tls tls = tls_.enabled() && is_private(options_) ? tls_.self_signed() : tls_;
  control_.emplace(listen_address(options_), tokens, tls,
                   services::CoordinatorOptions{.embedded = true, .start_gateway = [this] {
                                                  loop_.post([this] { start_gateway(); });
                                                }});
  if (!options_.control) {
    access_.address = control_->address();
    if (tls.enabled()) access_.tls = tls_.pinned_to(tls.certificate);
  }
  // The ranks' standard error is no place for a service's log.
  refresher_.emplace(loop_, *control_, tokens, [](const std::string&) {});
  beacon_.emplace(loop_, access_);
  gateway_.emplace(
      ChildGateway::Orders{options_.gateway, tls, access_, options_.credentials.token_file});
}

void HostServices::start_gateway() {
  try {
    gateway_->start();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "farside: %s; the job goes on without it\n", error.what());
  }
}

services::Agent::Options HostServices::agent_options() const {
  return {.job = *options_.job,
          .control = access_.address,
          .dialer = services::grpc_dialer(loop_, access_),
          .join_timeout = options_.join_timeout,
          .why_after = options_.why_after,
          .ring = {.listen = {.port = options_.peer_port},
                   .tls = tls_,
                   .timeout = options_.host_timeout},
          .one_machine =
              access_.address.is_loopback() && options_.listen.value_or(Address()).is_loopback()};
}

std::optional<std::string> HostServices::notice() const {
  if (!metrics_ || options_.metrics->port != 0) return std::nullopt;
  return concat("metrics at http://", metrics_->address().text(), "/metrics");
}

}  // namespace farside::cli
