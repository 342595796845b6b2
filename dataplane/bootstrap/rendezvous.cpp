#include "bootstrap/rendezvous.hpp"

#include <thread>

#include "base/failure.hpp"
#include "bootstrap/agent_socket.hpp"
#include "bootstrap/spawn.hpp"

namespace farside::bootstrap {
namespace {

Fd spawn_and_connect(const Fd& listener, const LaunchInfo& info) {
  // Connected first, so that the agent never finds itself without a rank and leaves.
  Fd socket = connect_to_agent(info.socket);
  spawn_agent(listener, info);
  return socket;
}

Fd connect_or_spawn(const LaunchInfo& info) {
  if (info.listener) return spawn_and_connect(info.listener, info);
  // Another rank may be between binding the name and listening on it.
  constexpr int kTries = 5000;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    if (Fd socket = connect_to_agent(info.socket)) return socket;
    if (info.starter == LaunchInfo::Starter::kFirstRank) {
      fail(ErrorCode::kUnreachable,
           "the first rank of this host has not started the agent; its error says why");
    }
    if (info.starter == LaunchInfo::Starter::kLauncher) {
      fail(ErrorCode::kUnreachable,
           "the farside run that FARSIDE_AGENT names is not there: it has ",
           "ended, or this process is in another network namespace");
    }
    if (const Fd listener = listen_as_agent(info.socket)) return spawn_and_connect(listener, info);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  fail(ErrorCode::kUnreachable, "the agent's socket '", info.socket,
       "' is taken, but nothing listens on it; choose another FARSIDE_JOB");
}

}  // namespace

Rendezvous find_agent(LaunchInfo info) {
  return {info.rank, info.size, Channel(connect_or_spawn(info)), std::move(info.held_port)};
}

}  // namespace farside::bootstrap
