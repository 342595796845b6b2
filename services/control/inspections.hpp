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
  /// Called once, with the ranks that were asked for, or their groups, in order.
  using Done = std::function<void(std::vector<v1::RankState>)>;

  static constexpr std::size_t kMaxOpen = 16;
  /// An agent that is slower than this counts as not answering.
  static constexpr Duration kIoTimeout = std::chrono::seconds(2);

  /// The same where it has to read its ranks' stacks.
  static constexpr Duration kStacksTimeout = std::chrono::seconds(25);

  explicit Inspections(const Roster& roster) : roster_(roster) {}

  /// `question` needs no id. Throws `Error` if too many are open.
  void ask(v1::Inspect question, TimePoint now, Done done);
  /// What a diagnosis needs to know.
  [[nodiscard]] v1::Inspect about_all() const;
  [[nodiscard]] bool full() const { return open_.size() >= most_open(); }

  /// Waits for the reports that agents send unasked when their job has ended.
  void await_last_reports(TimePoint now, Done done);
  [[nodiscard]] bool awaits_last_report(const Host& host) const;

  void receive(const Host& host, const v1::Report& report, TimePoint now);

  /// The host will not answer.
  void excuse(const Host& host);

  void expire(TimePoint now);
  [[nodiscard]] TimePoint next_deadline() const;

 private:
  static constexpr std::uint64_t kLastReport = 0;

  struct Open {
    int first = 0;
    int last = 0;
    bool grouped = false;
    std::vector<v1::RankState> states;
    /// By rank, from `first` on.
    std::vector<bool> reported;
    std::set<const Host*> awaited;
    TimePoint deadline;
    Done done;
  };

  /// Each may take tens of megabytes in a large job.
  [[nodiscard]] std::size_t most_open() const { return roster_.size() > 65'536 ? 4 : kMaxOpen; }
  void open(std::uint64_t id, const v1::Inspect& question, TimePoint now, Done done);
  /// Marks the state's ranks as reported. False unless all are the host's, and were not yet.
  bool claim(Open& inspection, const Host& host, const v1::RankState& state) const;
  void add_unreported(Open& inspection) const;

  const Roster& roster_;
  std::map<std::uint64_t, Open> open_;
  std::uint64_t last_id_ = kLastReport;
};

}  // namespace farside::services
