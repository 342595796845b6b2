#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/agent.hpp"
#include "client/discovery_socket.hpp"
#include "control/server.hpp"
#include "daemon/token_refresher.hpp"
#include "launcher/child_gateway.hpp"
#include "launcher/launch.hpp"
#include "metrics/metrics_server.hpp"
#include "slurm/slurm_step.hpp"

namespace farside::services {

/// What runs beside an agent: the embedded control service, its gateway and the metrics server,
/// where wanted.
class HostServices {
 public:
  /// The job must have its name by now, and `ranks` are those known to come. Throws `Error`.
  HostServices(EventLoop& loop, HostOptions options, int ranks);

  /// An embedded control service leaves last: this gives other hosts a moment to hear from it.
  ~HostServices();

  /// With all that does not depend on who started the ranks. Its dialer reads the token file
  /// again for each call.
  Agent::Options agent_options();

  StatusView& status() { return status_; }

  /// Returns once the gateway has answered its calls, one of which may have ended the job. Call it
  /// before anything kills the job's processes. No gateway starts after it.
  void stop_gateway() {
    gateway_.reset();
    former_gateway_.reset();
  }

  /// A line that gives the address of `/metrics`, if its port was left to the system.
  [[nodiscard]] std::optional<std::string> notice() const;

 private:
  void meet_in_step(const SlurmStep& step);
  void embed_control(const Address& address, const std::string& key_purpose = "");
  void take_new_tokens();
  void start_gateway();
  int stand_in_at(const std::string& address);
  void stop_standing_in();
  [[nodiscard]] Access access_to_stand_in(const Address& address) const;

  EventLoop& loop_;
  HostOptions options_;
  Tls tls_;
  Tokens tokens_;
  Access access_;
  /// If not empty, the control service is behind one of these.
  std::vector<std::function<Access()>> candidates_;
  bool one_machine_ = false;
  StatusView status_;
  std::optional<ControlServer> control_;
  TokenRefresher refresher_;
  Access stand_in_access_;
  std::optional<DiscoverySocket> discovery_;
  std::unique_ptr<ChildGateway> gateway_;
  /// That of an earlier `stand_in_`, which has been asked to stop.
  std::unique_ptr<ChildGateway> former_gateway_;
  /// For a host that has no `control_`. It then has `discovery_` and `gateway_`.
  std::optional<ControlServer> stand_in_;
  std::optional<MetricsServer> metrics_;
};

}  // namespace farside::services
