// spdlog's asynchronous logger would do, but it joins its thread at the end, and writes under the
// lock of `stderr`, which exit takes.
#include "daemon/log_writer.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "base/text.hpp"

namespace farside::services {
namespace {

bool write_whole(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, text.data(), text.size()));
    if (count >= 0) {
      text.remove_prefix(count);
    } else if (errno == EAGAIN) {
      // Another process that shares the descriptor has made it non-blocking.
      pollfd output{.fd = fd, .events = POLLOUT};
      poll(&output, 1, -1);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

struct LogWriter::Queue {
  void push(std::string line) {
    bytes += line.size();
    lines.push_back(std::move(line));
  }

  void report_gap() {
    if (unreported == 0) return;
    push(concat("farside: ", std::exchange(unreported, 0),
                " lines of this log were dropped, since it was not being read\n"));
  }

  void run() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return closed || !lines.empty(); });
      if (lines.empty()) return;
      const std::string& line = lines.front();
      lock.unlock();
      // One write for each line, so that it does not mix with other processes' lines.
      const bool written = write_whole(fd, line);
      lock.lock();
      if (!written) ++dropped;
      ++finished;
      bytes -= line.size();
      lines.pop_front();
      if (lines.empty()) report_gap();
      if (lines.empty()) stuck = false;
      changed.notify_all();
    }
  }

  int fd;
  std::mutex mutex;
  std::condition_variable changed;
  /// The front one is being written.
  std::deque<std::string> lines;
  std::size_t bytes = 0;
  std::uint64_t finished = 0;
  std::uint64_t dropped = 0;
  std::uint64_t unreported = 0;
  bool started = false;
  bool stuck = false;
  bool closed = false;
};

LogWriter::LogWriter(int fd) : queue_(std::make_shared<Queue>()) { queue_->fd = fd; }

LogWriter::~LogWriter() {
  flush();
  const std::lock_guard lock(queue_->mutex);
  queue_->closed = true;
  queue_->changed.notify_all();
}

void LogWriter::write(std::string_view line) const {
  const std::lock_guard lock(queue_->mutex);
  if (queue_->bytes >= kMaxWaitingBytes) {
    ++queue_->dropped;
    ++queue_->unreported;
    return;
  }
  queue_->report_gap();
  queue_->push(std::string(line));
  if (!std::exchange(queue_->started, true)) std::thread(&Queue::run, queue_).detach();
  queue_->changed.notify_all();
}

void LogWriter::flush() const {
  using namespace std::chrono_literals;
  Queue& queue = *queue_;
  std::unique_lock lock(queue.mutex);
  // A reader that is only slow must not hold up a stop for long either.
  const auto last = std::chrono::steady_clock::now() + 2s;
  while (!queue.lines.empty() && !queue.stuck) {
    const std::uint64_t before = queue.finished;
    const auto limit = std::min(last, std::chrono::steady_clock::now() + 500ms);
    queue.stuck = !queue.changed.wait_until(lock, limit, [&] { return queue.finished != before; });
  }
}

std::uint64_t LogWriter::dropped() const {
  const std::lock_guard lock(queue_->mutex);
  return queue_->dropped;
}

}  // namespace farside::services
