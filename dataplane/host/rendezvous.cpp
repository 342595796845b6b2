#include "host/rendezvous.hpp"

#include <thread>

#include "base/failure.hpp"
#include "host/agent_socket.hpp"
#include "host/bootstrap.hpp"
#include "host/placement.hpp"
#include "host/spawn.hpp"

namespace farside::host {
namespace {

Fd connect_or_spawn(const Placement& placement) {
  // Another rank may be between binding the name and listening on it.
  constexpr int kTries = 5000;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    if (Fd socket = connect_to_agent(placement.socket)) return socket;
    if (placement.launched) {
      fail(ErrorCode::kUnreachable,
           "the farside run that FARSIDE_AGENT names is not there: it has ",
           "ended, or this process is in another network namespace");
    }
    if (const Fd listener = listen_as_agent(placement.socket)) {
      // Connected first, so that the agent never finds itself without a rank and leaves.
      Fd socket = connect_to_agent(placement.socket);
      spawn_agent(listener, placement);
      return socket;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  fail(ErrorCode::kUnreachable, "the agent's socket '", placement.socket,
       "' is taken, but nothing listens on it; choose another FARSIDE_JOB");
}

}  // namespace

Rendezvous meet_agent(const std::optional<Bootstrap>& bootstrap) {
  Placement placement = bootstrap ? agree_on_placement(*bootstrap) : read_placement();
  return {placement.rank, placement.size, Channel(connect_or_spawn(placement)),
          std::move(placement.held_port)};
}

}  // namespace farside::host
