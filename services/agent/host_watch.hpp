#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "agent/link.hpp"

namespace farside::services {

/// Listens to the `StatePort` of one other agent, and notices when that stops. As `HeartbeatRing`
/// does, it calls anew when a call breaks or falls silent, and changes over to the one that
/// answers.
class HostWatch {
 public:
  /// Neither may destroy the watch.
  struct Handlers {
    /// A beat with a state that is new, a snapshot or a departure. Nothing follows a departure.
    std::function<void(const v1::Beat&)> heard;
    /// `certain` if the agent's own system has closed the call, and now refuses others. A firewall
    /// can reset and refuse, but sends no FIN. It is called at most once with each value.
    std::function<void(bool certain, const std::string& reason)> stopped;
  };

  HostWatch(EventLoop& loop, const v1::Endpoint& endpoint, const Tls& tls, Duration timeout,
            std::function<bool()> wants_snapshot, Handlers handlers);

  [[nodiscard]] bool heard() const { return heard_; }
  [[nodiscard]] bool stopped() const { return stopped_; }

 private:
  void dial();
  void hear(std::uint64_t link, const v1::Beat& beat);
  void on_closed(std::uint64_t link, const absl::Status& status);
  void stop(bool certain, const std::string& reason);
  void tick();

  EventLoop& loop_;
  Access access_;
  Duration timeout_;
  std::function<bool()> wants_snapshot_;
  Handlers handlers_;
  /// By number: the one that has spoken last, and at most one attempt at another.
  std::map<std::uint64_t, std::unique_ptr<PeerLink>> links_;
  std::uint64_t last_link_ = 0;
  std::uint64_t speaking_link_ = 0;
  std::uint64_t next_version_ = 0;
  bool heard_ = false;
  bool stopped_ = false;
  /// Whether the speaking link has ended with a FIN.
  bool closed_in_order_ = false;
  int refusals_ = 0;
  /// Counted in ticks, so that an agent which was itself stopped does not blame the others.
  int silent_ticks_ = 0;
  int ticks_to_dial_ = 0;
  Timer timer_{loop_};
  Timer redial_timer_{loop_};
};

}  // namespace farside::services
