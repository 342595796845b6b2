#pragma once

#include "bootstrap/channel.hpp"
#include "bootstrap/launch_info.hpp"

namespace farside::bootstrap {

/// This process's place in its job, and its connection to the agent. Nothing has been sent yet.
struct Rendezvous {
  int rank;
  int size;
  Channel agent;
  /// To be kept until the agent has answered.
  Fd held_port;
};

/// Connects to this host's agent, which it starts if `info` leaves that to it and no other rank
/// has. Throws `Error`.
Rendezvous find_agent(LaunchInfo info);

}  // namespace farside::bootstrap
