#include "control/history_writer.hpp"

#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services {

HistoryWriter::HistoryWriter(History history, std::function<void(const std::string&)> log)
    : history_(std::move(history)), log_(std::move(log)) {
  // Shows at once whether it can be written, and syncs what a killed service has left unsynced.
  std::unique_lock lock(mutex_);
  write_unwritten(lock);
  thread_ = std::thread([this] { run(); });
}

HistoryWriter::~HistoryWriter() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
  if (const std::size_t count = count_unwritten(); count != 0) {
    log_(concat("the history lacks ", count, " attempts, which are now lost: ", problem_));
  }
}

void HistoryWriter::add(Record record) {
  const AttemptId attempt{record.job().name(), record.job().attempt()};
  change(attempt, std::move(record));
}

void HistoryWriter::drop(const AttemptId& attempt) { change(attempt, std::nullopt); }

void HistoryWriter::change(const AttemptId& attempt, std::optional<Record> record) {
  const std::lock_guard lock(mutex_);
  unwritten_[attempt] = {++added_, std::move(record)};
  changed_.notify_one();
}

std::size_t HistoryWriter::count_unwritten() const {
  return std::ranges::count_if(unwritten_,
                               [](const auto& entry) { return entry.second.record.has_value(); });
}

void HistoryWriter::after_writes(Task task) {
  {
    const std::lock_guard lock(mutex_);
    if (!tasks_.empty() || (tried_ < added_ && problem_.empty())) {
      tasks_.push_back({added_, std::move(task)});
      return;
    }
  }
  task();
}

void HistoryWriter::run() {
  std::unique_lock lock(mutex_);
  for (bool last = false; !last;) {
    if (problem_.empty()) {
      changed_.wait(lock, [this] { return stopping_ || tried_ < added_; });
    } else {
      changed_.wait_for(lock, std::chrono::seconds(1), [this] { return stopping_; });
    }
    last = stopping_;
    if (tried_ < added_ || !problem_.empty()) write_unwritten(lock);
    while (!tasks_.empty() && (tasks_.front().after <= tried_ || !problem_.empty())) {
      const Task task = std::move(tasks_.front().task);
      lock.unlock();
      task();
      lock.lock();
      tasks_.pop_front();
    }
  }
}

void HistoryWriter::write_unwritten(std::unique_lock<std::mutex>& lock) {
  const std::uint64_t added = added_;
  std::vector<Record> records;
  std::vector<AttemptId> dropped;
  for (const auto& [attempt, change] : unwritten_) {
    change.record ? records.push_back(*change.record) : dropped.push_back(attempt);
  }

  lock.unlock();
  std::string problem;
  try {
    history_.write(records, dropped);
  } catch (const Error& error) {
    problem = plain_text(error.what());
  }
  lock.lock();

  tried_ = added;
  // A record that has been replaced meanwhile has a higher number, and stays.
  if (problem.empty()) {
    std::erase_if(unwritten_, [&](const auto& entry) { return entry.second.number <= added; });
  }
  if (std::exchange(problem_, problem) == problem) return;
  log_(problem.empty() ? "the history is written again, with all that was waiting"
                       : problem + "; attempts are kept in memory until it can be written");
}

v1::HistoryHealth HistoryWriter::health() const {
  const std::lock_guard lock(mutex_);
  v1::HistoryHealth health;
  health.set_problem(problem_);
  if (!problem_.empty()) health.set_unwritten_attempts(count_unwritten());
  return health;
}

Metrics HistoryWriter::metrics() const {
  const v1::HistoryHealth now = health();
  Metrics metrics;
  Family("farside_control_history_failing", "1 while the history cannot be written.")
      .add({}, now.problem().empty() ? 0 : 1)
      .append_to(metrics);
  Family("farside_control_history_unwritten_attempts", "Attempts that wait in memory meanwhile.")
      .add({}, static_cast<double>(now.unwritten_attempts()))
      .append_to(metrics);
  return metrics;
}

}  // namespace farside::services
