#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "agent/clock_offset.hpp"
#include "agent/link.hpp"
#include "agent/trace_reader.hpp"

namespace farside::services {

/// Sends the job's `Collector` the events of this host's ranks as they come, and their totals at
/// the end. It keeps a few messages under way, so the ranks' rings are its only store.
class Recorder {
 public:
  struct Parts {
    std::function<std::unique_ptr<PeerLink>(PeerLink::Handlers)> call;
    /// Empty if no trace is wanted.
    std::vector<TraceReader> ranks;
    /// `done()` has come true: with OK, or for why the collector has not had all.
    std::function<void(const absl::Status&)> done;
  };

  Recorder(EventLoop& loop, Parts parts);

  void stop(std::vector<v1::RankState> totals);
  [[nodiscard]] bool done() const { return !link_; }

 private:
  void ask_for_time();
  void receive(const v1::Recording& answer);
  void send_events();
  void await_answer();
  void end(const absl::Status& status);

  Parts parts_;
  std::unique_ptr<PeerLink> link_;
  ClockOffset offset_;
  int unanswered_ = 0;
  /// Once it has been stopped.
  std::optional<std::vector<v1::RankState>> totals_;
  bool sent_last_ = false;
  Timer clock_timer_;
  Timer read_timer_;
  Timer patience_;
};

}  // namespace farside::services
