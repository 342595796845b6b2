#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "control/coordinator.hpp"
#include "control/history_writer.hpp"

namespace farside::services {

/// The coordinator behind one lock, with the thread that watches its deadlines. The lock also
/// guards the reactors, which is safe because gRPC never runs a reaction from inside a call that
/// starts an operation.
class Core {
 public:
  /// `history` may be null.
  Core(CoordinatorOptions options, HistoryWriter* history)
      : coordinator_(std::move(options)),
        history_(history),
        timer_([this] { watch_deadlines(); }) {}

  ~Core() {
    with([this](Coordinator&) { stopping_ = true; });
    deadline_moved_.notify_one();
    timer_.join();
  }

  template <class Action>
  void with(Action action) {
    const std::lock_guard lock(mutex_);
    const TimePoint before = coordinator_.next_deadline();
    const bool had_writes = !writes_.empty();
    action(coordinator_);
    end_action();
    if (coordinator_.next_deadline() < before || (!had_writes && !writes_.empty())) {
      deadline_moved_.notify_one();
    }
  }

  /// Only inside `with`. Calls `start_write` under the lock: now, or soon if this action has
  /// written to many streams. Actions take turns, so a message to thousands of hosts does not hold
  /// up another job's.
  void pace(std::function<void()> start_write) {
    writes_left_-- > 0 ? start_write() : late_writes_.push_back(std::move(start_write));
  }

  /// Only inside `with`. Holds `answer` back until the history has all that the coordinator has
  /// recorded by the end of that action, so that no client sees what a power cut would undo.
  /// `answer` may run on another thread and without the lock.
  void once_recorded(HistoryWriter::Task answer) {
    if (history_ == nullptr) return answer();
    answers_.push_back(std::move(answer));
  }

  [[nodiscard]] const HistoryWriter* history() const { return history_; }

  void count_streams(int change) {
    const std::lock_guard lock(mutex_);
    streams_ += change;
    if (streams_ == 0) drained_.notify_all();
  }

  /// Waits, for at most `limit`, until no stream that was counted is open.
  void drain(Duration limit) {
    std::unique_lock lock(mutex_);
    drained_.wait_for(lock, limit, [this] { return streams_ == 0; });
  }

 private:
  using Writes = std::list<std::function<void()>>;

  static constexpr int kWritesAtOnce = 32;
  static constexpr std::chrono::milliseconds kWritePause{2};

  void end_action() {
    writes_left_ = kWritesAtOnce;
    if (!late_writes_.empty()) writes_.push_back(std::exchange(late_writes_, {}));
    for (auto& answer : std::exchange(answers_, {})) history_->after_writes(std::move(answer));
  }

  void watch_deadlines() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      const TimePoint deadline = coordinator_.next_deadline();
      if (deadline <= Clock::now()) {
        coordinator_.expire();
        end_action();
      } else if (!writes_.empty()) {
        Writes& turn = writes_.front();
        for (int count = 0; count < kWritesAtOnce && !turn.empty(); ++count, turn.pop_front()) {
          turn.front()();
        }
        turn.empty() ? writes_.pop_front()
                     : writes_.splice(writes_.end(), writes_, writes_.begin());
        deadline_moved_.wait_for(lock, kWritePause);
      } else {
        deadline_moved_.wait_until(lock, deadline);
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable deadline_moved_;
  std::condition_variable drained_;
  Coordinator coordinator_;
  HistoryWriter* history_;
  std::vector<HistoryWriter::Task> answers_;
  /// Those that each earlier action has left, and those of the present one.
  std::list<Writes> writes_;
  Writes late_writes_;
  int writes_left_ = kWritesAtOnce;
  int streams_ = 0;
  bool stopping_ = false;
  std::thread timer_;
};

}  // namespace farside::services
