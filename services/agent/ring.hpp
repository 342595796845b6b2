#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/peer_port.hpp"

namespace farside::services {

/// This agent's place in the ring of a job's agents. It trades heartbeats with the one before and
/// the one after it, which is how a lost host is found, and how a job's end gets round without the
/// control service.
class Ring {
 public:
  static constexpr std::chrono::milliseconds kBeatInterval{250};

  struct Options {
    Address listen;
    Tls tls;
    /// A neighbour that is silent for this long is lost.
    Duration timeout{};
  };

  struct Handlers {
    /// The next agent has answered.
    std::function<void()> linked;
    /// A neighbour says that the job has ended.
    std::function<void(const v1::Outcome&)> ended;
    std::function<void(const v1::Outcome&)> lost;
  };

  /// Listens for the previous agent. Throws `Error`.
  Ring(EventLoop& loop, Options options, Handlers handlers);

  /// Without its addresses.
  [[nodiscard]] const v1::Endpoint& endpoint() const { return endpoint_; }

  /// Calls the next agent. The names are such as `ranks 4-7 (node2)`. Throws `Error`.
  void link(const v1::Endpoint& next, std::string next_name, std::string previous_name);

  /// Tells both neighbours that the job has ended, or without an outcome that this host has
  /// finished. No handler is called after this.
  void leave(const std::optional<v1::Outcome>& outcome);

  /// Whether the neighbours have taken the last word, or have had their time to.
  [[nodiscard]] bool left() const { return last_word_ && !next_.link && !previous_.link; }

 private:
  struct Neighbour {
    std::string name = "a neighbouring host";
    std::unique_ptr<PeerLink> link;
    bool heard = false;
    /// Counted in ticks and not by the clock, so that an agent which was itself stopped or starved
    /// does not blame the others.
    int silent_ticks = 0;
  };

  PeerLink::Handlers accept(std::unique_ptr<PeerLink> link);
  PeerLink::Handlers handlers_for(Neighbour& neighbour);
  void hear(Neighbour& neighbour, const v1::Beat& beat);
  void lose(Neighbour& neighbour, const std::string& reason);
  void tick();

  EventLoop& loop_;
  Options options_;
  Handlers handlers_;
  v1::Endpoint endpoint_;
  std::string next_address_;
  std::optional<PeerPort> port_;
  Neighbour next_;
  Neighbour previous_;
  const PeerLink::Sent heartbeat_ = std::make_shared<v1::Beat>();
  PeerLink::Sent last_word_;
  Timer timer_{loop_};
};

}  // namespace farside::services
