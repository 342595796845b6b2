#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "common/time.hpp"
#include "control/roster.hpp"

namespace farside::services {

/// Questions to a job's agents about their ranks, and the answers so far.
class Inspections {
 public:
  /// Called once, with the ranks that were asked for, in order.
  using Done = std::function<void(std::vector<v1::RankState>)>;

  static constexpr std::size_t kMaxOpen = 16;
  /// An agent that is slower than this counts as not answering.
  static constexpr Duration kIoTimeout = std::chrono::seconds(2);

  explicit Inspections(const Roster& roster) : roster_(roster) {}

  /// Asks about the ranks from `first` to `last`. Throws `Error` if too many are open.
  void ask(int first, int last, bool include_events, TimePoint now, Done done);
  [[nodiscard]] bool full() const { return open_.size() >= kMaxOpen; }

  /// Waits for the reports that agents send unasked when their job has ended.
  void await_last_reports(TimePoint now, Done done);
  [[nodiscard]] bool awaits_last_report(const Host& host) const;

  void receive(const Host& host, const v1::Report& report);

  /// The host will not answer.
  void excuse(const Host& host);

  void expire(TimePoint now);
  [[nodiscard]] TimePoint next_deadline() const;

 private:
  static constexpr std::uint64_t kLastReport = 0;

  struct Open {
    std::vector<v1::RankState> ranks;
    std::set<const Host*> awaited;
    TimePoint deadline;
    Done done;
  };

  Open& open(std::uint64_t id, int first, int last, TimePoint now, Done done);

  const Roster& roster_;
  std::map<std::uint64_t, Open> open_;
  std::uint64_t last_id_ = kLastReport;
};

}  // namespace farside::services
