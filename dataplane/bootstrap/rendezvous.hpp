#pragma once

#include <farside/bootstrap.hpp>
#include <optional>

#include "bootstrap/channel.hpp"

namespace farside::bootstrap {

/// This process's place in its job, and its connection to the agent. Nothing has been sent yet.
struct Rendezvous {
  int rank;
  int size;
  Channel agent;
  /// To be kept until the agent has answered.
  Fd held_port;
};

/// Takes rank and size from `bootstrap`, or else from the launcher's variables, and connects to
/// this host's agent, which it starts if no launcher and no other rank has. Throws `Error`.
Rendezvous find_agent(const std::optional<Bootstrap>& bootstrap = std::nullopt);

}  // namespace farside::bootstrap
