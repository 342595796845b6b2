#include "control/history_writer.hpp"

#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services {

HistoryWriter::HistoryWriter(History history, std::function<void(const std::string&)> log)
    : history_(std::move(history)), log_(std::move(log)), unwritten_(history_.capacity()) {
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
  if (const std::size_t count = unwritten_.records().size(); count != 0) {
    log_(concat("the history lacks ", count, " attempts, which are now lost: ", problem_));
  }
}

void HistoryWriter::add(Record record) {
  const std::lock_guard lock(mutex_);
  unwritten_.add(std::move(record));
  ++added_;
  changed_.notify_one();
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
  const Archive::Records& records = unwritten_.records();
  std::vector<Record> batch;
  batch.reserve(records.size());
  for (auto each = records.rbegin(); each != records.rend(); ++each) batch.push_back(each->second);
  const std::uint64_t newest = records.empty() ? 0 : records.begin()->first;

  lock.unlock();
  std::string problem;
  try {
    history_.add(batch);
  } catch (const Error& error) {
    problem = plain_text(error.what());
  }
  lock.lock();

  tried_ = added;
  // A record that has been replaced meanwhile has a higher number, and stays.
  while (problem.empty() && !records.empty() && records.rbegin()->first <= newest) {
    const v1::Job& written = records.rbegin()->second.job();
    unwritten_.erase(written.name(), written.attempt());
  }
  if (std::exchange(problem_, problem) == problem) return;
  log_(problem.empty() ? "the history is written again, with all that was waiting"
                       : problem + "; attempts are kept in memory until it can be written");
}

v1::HistoryHealth HistoryWriter::health() const {
  const std::lock_guard lock(mutex_);
  v1::HistoryHealth health;
  health.set_problem(problem_);
  if (!problem_.empty()) health.set_unwritten_attempts(unwritten_.records().size());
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
