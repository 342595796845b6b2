#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "agent/peer_port.hpp"

namespace farside::services {

/// This agent's place in the ring of a job's agents. It trades heartbeats with the one before and
/// the one after it, which is how a lost host is found, and how a job's end gets round without the
/// control service.
///
/// During an outage TCP waits ever longer between its retransmissions, and may give up. So an agent
/// whose next one has fallen silent keeps calling it anew, and changes over to the call that is
/// answered. It does the same when a call is reset, and takes the next one for dead early only if
/// its port keeps refusing.
class HeartbeatRing {
 public:
  static constexpr std::chrono::milliseconds kBeatInterval{250};
  /// The silence after which a connection is in doubt, and the time that each new call gets.
  static constexpr int kRedialTicks = 8;

  /// So many calls in a row, one for each tick, must be refused for that.
  static constexpr int kRefusalsOfTheDead = 5;

  static constexpr std::chrono::milliseconds kFinalMessageWait{500};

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
    /// An agent calls to ask for addresses.
    PeerPort::Accept asked;
  };

  /// Listens for the previous agent. Throws `Error`.
  HeartbeatRing(EventLoop& loop, Options options, Handlers handlers);

  /// Without its addresses.
  [[nodiscard]] const v1::Endpoint& endpoint() const { return endpoint_; }

  /// Calls the next agent. The names are such as `ranks 4-7 (node2)`. Throws `Error`.
  void link(const v1::Endpoint& next, std::string next_name, std::string previous_name);

  /// Tells both neighbours that the job has ended, or without an outcome that this host has
  /// finished. No handler is called after this.
  void leave(const std::optional<v1::Outcome>& outcome);

  /// Whether the neighbours have taken the last word, or have had their time to.
  [[nodiscard]] bool left() const {
    return final_message_ && next_.links.empty() && previous_.links.empty();
  }

 private:
  struct Neighbour {
    std::string name = "a neighbouring host";
    /// By number, so the newest is last. There are several only while `in_doubt`.
    std::map<std::uint64_t, std::unique_ptr<PeerLink>> links;
    /// From its first link until it has left or is lost.
    bool watched = false;
    bool heard = false;
    /// From a silence of `kRedialTicks`, or a link's closing, until a new link carries heartbeats
    /// both ways.
    bool in_doubt = false;
    /// The links up to this number were made before the doubt.
    std::uint64_t last_old_link = 0;
    /// The newest link on which it has been heard.
    std::uint64_t last_heard_link = 0;
    /// Counted in ticks and not by the clock, so that an agent which was itself stopped or starved
    /// does not blame the others.
    int silent_ticks = 0;
  };

  PeerLink::Handlers accept(std::unique_ptr<PeerLink> link);
  void dial();
  PeerLink::Handlers handlers_for(Neighbour& neighbour, std::uint64_t link);
  void hear(Neighbour& neighbour, std::uint64_t link, const v1::Beat& beat);
  void on_closed(Neighbour& neighbour, std::uint64_t link, const absl::Status& status);
  void doubt(Neighbour& neighbour) const;
  void lose(Neighbour& neighbour, const std::string& reason);
  void tick();

  EventLoop& loop_;
  Options options_;
  Handlers handlers_;
  v1::Endpoint endpoint_;
  Access next_access_;
  std::uint64_t last_link_ = 0;
  int ticks_since_dial_ = 0;
  int refusals_ = 0;
  std::optional<PeerPort> port_;
  Neighbour next_;
  Neighbour previous_;
  const PeerLink::Sent heartbeat_ = std::make_shared<v1::Beat>();
  PeerLink::Sent final_message_;
  Timer timer_{loop_};
};

}  // namespace farside::services
