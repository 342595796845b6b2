#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "agent/peer_port.hpp"

namespace farside::services {

/// Serves this agent's state, and heartbeats, to the agents of a surviving job that watch it. It
/// closes no call before its last word, so that an orderly close without one means a dead process.
class StatePort {
 public:
  /// Throws `Error` if it cannot listen.
  StatePort(EventLoop& loop, const Address& listen, const Tls& tls,
            std::function<v1::Snapshot()> snapshot);

  /// Without its addresses.
  [[nodiscard]] const v1::Endpoint& endpoint() const { return endpoint_; }

  /// To all that watch now, and as the first word to later ones.
  void publish(v1::Beat beat);
  /// `beat` has a departure, and is the last.
  void leave(v1::Beat beat);
  /// Whether the watchers have taken the last word, or have had their time to.
  [[nodiscard]] bool left() const { return leaving_ && watchers_.empty(); }

 private:
  struct Watcher {
    std::unique_ptr<PeerLink> link;
    bool greeted = false;
  };

  PeerLink::Handlers accept(std::unique_ptr<PeerLink> link);
  void greet(Watcher& watcher, const v1::Beat& request) const;
  void send_to_all(const PeerLink::Sent& beat) const;
  void beat();

  std::function<v1::Snapshot()> snapshot_;
  v1::Endpoint endpoint_;
  PeerLink::Sent latest_ = std::make_shared<v1::Beat>();
  bool leaving_ = false;
  PeerPort port_;
  std::uint64_t last_number_ = 0;
  std::map<std::uint64_t, Watcher> watchers_;
  Timer timer_;
};

}  // namespace farside::services
