#pragma once

#include <atomic>

#include "bootstrap/agent_client.hpp"
#include "protocol/peer.hpp"

namespace farside {

/// Ends the job when a peer or the transport fails. The layers below only complete the operations
/// concerned with an error.
class FailurePolicy {
 public:
  explicit FailurePolicy(AgentClient& agent) : agent_(agent) {}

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
  std::atomic<bool> departures_expected_ = false;
};

}  // namespace farside
