#pragma once

#include "host/channel.hpp"

namespace farside::host {

/// This process's place in its job, and its connection to the agent. Nothing has been sent yet.
struct Rendezvous {
  int rank;
  int size;
  Channel agent;
};

/// Reads rank and size from the launcher's variables and connects to this host's agent, which it
/// starts if no launcher and no other rank has. Throws `Error`.
Rendezvous meet_agent();

}  // namespace farside::host
