#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/peer_port.hpp"
#include "agent/trace_file.hpp"
#include "base/clock.hpp"

namespace farside::services {

/// What a user wants recorded of a job.
struct RecordingOptions {
  std::optional<std::string> trace_file;
  bool reports = false;

  [[nodiscard]] bool any() const { return trace_file || reports; }
};

/// On the host of rank 0: takes in what the job's `Recorder`s send, and makes the trace and the
/// report of it.
class Collector {
 public:
  struct Handlers {
    std::function<void(const std::string&)> warn;
    std::function<void(const std::vector<std::string>&)> report;
    /// `done()` has come true.
    std::function<void()> done;
  };

  Collector(EventLoop& loop, RecordingOptions options, Handlers handlers)
      : loop_(loop), options_(std::move(options)), handlers_(std::move(handlers)) {}

  /// Both throw `Error`. Calling the first again does nothing.
  void open_file();
  v1::Collector listen(const std::string& host, const Tls& tls);

  /// The job runs, on this many hosts. The trace's time began when this was made.
  void expect(int hosts) { hosts_ = hosts; }
  [[nodiscard]] bool traces() const { return options_.trace_file.has_value(); }

  /// For this host's own recorder.
  std::unique_ptr<PeerLink> call(PeerLink::Handlers handlers);

  /// This host's part is over. It waits for the others while they keep sending.
  void finish();
  [[nodiscard]] bool done() const { return done_; }

 private:
  class OwnLink;
  using Reply = std::function<void(PeerLink::Sent)>;

  PeerLink::Handlers accept(std::unique_ptr<PeerLink> link);
  void take(const v1::Recording& recording, const Reply& reply);
  void conclude_if_complete();
  void conclude();

  EventLoop& loop_;
  RecordingOptions options_;
  Handlers handlers_;
  std::uint64_t start_ns_ = monotonic_ns();
  /// What is posted to the loop checks this.
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  std::optional<TraceFile> file_;
  bool has_failed_ = false;
  std::optional<PeerPort> port_;
  std::map<int, std::unique_ptr<PeerLink>> links_;
  int hosts_ = 1;
  int calls_ = 0;
  /// Hosts that have sent their last, and writes that are under way.
  int complete_ = 0;
  int writing_ = 0;
  std::vector<v1::RankState> totals_;
  std::uint64_t lost_events_ = 0;
  bool finishing_ = false;
  bool done_ = false;
  Timer patience_{loop_};
};

}  // namespace farside::services
