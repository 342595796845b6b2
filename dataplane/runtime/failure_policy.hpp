#pragma once

#include <atomic>

#include "bootstrap/agent_client.hpp"
#include "protocol/peer.hpp"

namespace farside {

/// Ends the job when a peer or the transport fails. The layers below only complete the operations
/// concerned with an error. A job that `survives` instead has its agents give up one of two hosts
/// that cannot reach each other.
class FailurePolicy {
 public:
  FailurePolicy(AgentClient& agent, bool survives) : agent_(agent), survives_(survives) {}

  /// For `Network::Parts`.
  void on_peer_failed(const Peer& peer);
  /// For `SessionTable::Options`.
  void on_fabric_failed(const std::string& ports, int peer, bool goes_on);
  /// For `TransportOptions`.
  [[noreturn]] void on_transport_failed(const std::string& reason) noexcept;

  /// From now on a peer that closes its connection has finished, and is no failure.
  void expect_departures() noexcept { departures_expected_ = true; }

 private:
  AgentClient& agent_;
  bool survives_;
  std::atomic<bool> departures_expected_ = false;
};

}  // namespace farside
