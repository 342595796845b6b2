#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace farside::services {

/// Writes lines to a descriptor on a thread of its own, so that a reader that has stopped holds up
/// no caller. Lines past `kMaxWaitingBytes` are dropped, and a later line says how many.
/// Thread-safe.
class LogWriter {
 public:
  static constexpr std::size_t kMaxWaitingBytes = 1024 * 1024;

  explicit LogWriter(int fd);
  LogWriter(const LogWriter&) = delete;
  LogWriter& operator=(const LogWriter&) = delete;
  /// Flushes. A thread that is stuck in a write is left behind.
  ~LogWriter();

  /// `line` ends with a newline.
  void write(std::string_view line) const;

  /// Waits until all lines are written, unless the reader takes none for half a second. Then later
  /// calls do not wait either, until it has caught up.
  void flush() const;

  [[nodiscard]] std::uint64_t dropped() const;

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
};

}  // namespace farside::services
