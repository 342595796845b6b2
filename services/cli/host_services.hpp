#pragma once

#include <optional>
#include <string>

#include "agent/agent.hpp"
#include "cli/commands.hpp"
#include "control/server.hpp"

namespace farside::cli {

/// What runs beside an agent: the embedded control service and the metrics server, where wanted.
class HostServices {
 public:
  /// The job must have its name by now. Throws `Error`.
  explicit HostServices(HostOptions options);

  /// An embedded control service leaves last: this gives other hosts a moment to hear from it.
  ~HostServices();

  /// With all that does not depend on who started the ranks.
  services::Agent::Options agent_options(services::EventLoop& loop) const;

  services::StatusView& status() { return status_; }

  /// A line that gives the address of `/metrics`, if its port was left to the system.
  [[nodiscard]] std::optional<std::string> notice() const;

 private:
  HostOptions options_;
  services::Tokens tokens_;
  services::StatusView status_;
  std::optional<services::ControlServer> control_;
  std::optional<services::MetricsServer> metrics_;
};

}  // namespace farside::cli
