#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/agent.hpp"
#include "cli/beacon.hpp"
#include "cli/child_gateway.hpp"
#include "cli/commands.hpp"
#include "cli/token_refresher.hpp"
#include "common/metrics_server.hpp"
#include "common/slurm_step.hpp"
#include "control/server.hpp"

namespace farside::cli {

/// What runs beside an agent: the embedded control service, its gateway and the metrics server,
/// where wanted.
class HostServices {
 public:
  /// The job must have its name by now, and `ranks` are those known to come. Throws `Error`.
  HostServices(services::EventLoop& loop, HostOptions options, int ranks);

  /// An embedded control service leaves last: this gives other hosts a moment to hear from it.
  ~HostServices();

  /// With all that does not depend on who started the ranks. Its dialer reads the token file
  /// again for each call.
  services::Agent::Options agent_options();

  services::StatusView& status() { return status_; }

  /// A line that gives the address of `/metrics`, if its port was left to the system.
  [[nodiscard]] std::optional<std::string> notice() const;

 private:
  void meet_in_step(const services::SlurmStep& step);
  void embed_control(const Address& address, const std::string& key_purpose = "");
  void take_new_tokens();
  void start_gateway();

  services::EventLoop& loop_;
  HostOptions options_;
  services::Tls tls_;
  services::Tokens tokens_;
  services::Access access_;
  /// If not empty, the control service is behind one of these.
  std::vector<std::function<services::Access()>> candidates_;
  bool one_machine_ = false;
  services::StatusView status_;
  std::optional<services::ControlServer> control_;
  TokenRefresher refresher_;
  std::optional<Beacon> beacon_;
  std::optional<ChildGateway> gateway_;
  std::optional<services::MetricsServer> metrics_;
};

}  // namespace farside::cli
