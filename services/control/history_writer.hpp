#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "control/history.hpp"
#include "metrics/metrics.hpp"

namespace farside::services {

/// Writes records to a `History` on a thread of its own, so that no running job waits for the disk.
/// Those that cannot be written are kept, and tried again each second. Thread-safe.
class HistoryWriter {
 public:
  using Task = std::function<void()>;

  /// `log` hears when writing fails and when it works again.
  HistoryWriter(History history, std::function<void(const std::string&)> log);
  /// Tries once more.
  ~HistoryWriter();

  void add(Record record);
  void drop(const AttemptId& attempt);

  /// Only for its calls that are thread-safe.
  [[nodiscard]] const History& history() const { return history_; }

  /// Runs `task` once all records that were added before are on disk, or have failed to get there.
  /// Tasks run in order, on the writer's thread or inside this call.
  void after_writes(Task task);

  [[nodiscard]] v1::HistoryHealth health() const;
  [[nodiscard]] Metrics metrics() const;

 private:
  struct WaitingTask {
    /// The value of `added_` when it came.
    std::uint64_t after;
    Task task;
  };

  struct Change {
    /// The value of `added_` after it came.
    std::uint64_t number;
    /// Empty for an attempt that is dropped.
    std::optional<Record> record;
  };

  void change(const AttemptId& attempt, std::optional<Record> record);
  [[nodiscard]] std::size_t count_unwritten() const;
  void run();
  /// Releases `lock` meanwhile.
  void write_unwritten(std::unique_lock<std::mutex>& lock);

  History history_;
  std::function<void(const std::string&)> log_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<AttemptId, Change> unwritten_;
  /// How many records have been added, and how many of those a write has been tried for.
  std::uint64_t added_ = 0;
  std::uint64_t tried_ = 0;
  /// The front one may be running.
  std::deque<WaitingTask> tasks_;
  /// Why the last write failed. Empty if it did not.
  std::string problem_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace farside::services
