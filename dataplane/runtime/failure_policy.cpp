#include "runtime/failure_policy.hpp"

#include <chrono>

#include "base/process.hpp"

namespace farside {
namespace {

/// A lost connection nearly always means a dead peer, whose own agent knows the cause. This is how
/// long that agent has to report it, before this rank reports the connection.
constexpr std::chrono::seconds kFailureReportDelay(5);

}  // namespace

void FailurePolicy::on_peer_failed(const Peer& peer) {
  const char* reason = peer.failure().what();
  switch (peer.closed_by()) {
    case Peer::ClosedBy::kTransport: {
      if (departures_expected_) return;
      std::string cause =
          concat("cannot reach rank ", peer.rank, " (", reason,
                 "); check the network and the firewall between their hosts, and --port-range");
      if (survives_) return agent_.ask(bootstrap::Unreachable{peer.rank, std::move(cause)});
      return agent_.fail_later(std::move(cause), kFailureReportDelay + agent_.host_timeout());
    }
    case Peer::ClosedBy::kPeer:
      return agent_.fail_later(concat("had its connection closed by ", reason), {});
    case Peer::ClosedBy::kThisEnd:
      // The peer reports it first, unless it is too broken for that.
      return agent_.fail_later(
          concat("closed its connection to rank ", peer.rank, ", which is at fault: ", reason),
          kFailureReportDelay);
  }
}

void FailurePolicy::on_fabric_failed(const std::string& ports, int peer, bool goes_on) {
  if (departures_expected_) return;
  const std::string what =
      concat("cannot reach rank ", peer, " over ", ports, ", though that answers over TCP");
  const char* advice = "; check the fabric with farside doctor --hosts 2";
  if (goes_on)
    return agent_.ask(bootstrap::Warn{concat(what, ", which such pairs now use", advice)});
  agent_.fail_later(what + advice, {});
}

void FailurePolicy::on_transport_failed(const std::string& reason) noexcept {
  if (survives_) {
    // The other hosts go on when this rank dies.
    agent_.ask(bootstrap::Warn{reason});
    flush_and_quit(1);
  }
  agent_.listen_for(kFailureReportDelay);
  if (!agent_.ended()) agent_.ask(bootstrap::Fail{reason});
  agent_.listen_for(kFailureReportDelay);
  flush_and_quit(agent_.ended() ? agent_.ending().exit_code : 1);
}

}  // namespace farside
