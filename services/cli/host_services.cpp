#include "cli/host_services.hpp"

#include "base/text.hpp"
#include "common/names.hpp"

namespace farside::cli {
namespace {

constexpr Duration kLastWords = std::chrono::seconds(2);

/// Other hosts know this one by a name or number that it may not be able to bind, or that means
/// loopback here, so a job that spans hosts listens on every interface.
Address listen_address(const HostOptions& options) {
  if (options.listen) return *options.listen;
  if (!options.control) return {};
  if (options.control->is_loopback()) return *options.control;
  return {"0.0.0.0", options.control->port};
}

}  // namespace

HostServices::HostServices(HostOptions options)
    : options_(std::move(options)),
      tokens_(services::Tokens::load(options_.token_file, !options_.control && !options_.listen)),
      status_(options_.job.value()) {
  services::check_name("job", *options_.job);
  if (!options_.control || options_.embed_control) {
    control_.emplace(listen_address(options_), tokens_,
                     services::CoordinatorOptions{.embedded = true});
    if (!options_.control) options_.control = control_->address();
  }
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

services::Agent::Options HostServices::agent_options(services::EventLoop& loop) const {
  return {.job = *options_.job,
          .control = *options_.control,
          .dialer = services::grpc_dialer(loop, *options_.control, tokens_.authorization()),
          .join_timeout = options_.join_timeout};
}

std::optional<std::string> HostServices::notice() const {
  if (!metrics_ || options_.metrics->port != 0) return std::nullopt;
  return concat("metrics at http://", metrics_->address().text(), "/metrics");
}

}  // namespace farside::cli
