#pragma once

#include <functional>
#include <string>
#include <thread>

#include "base/fd.hpp"
#include "common/event_loop.hpp"

namespace farside::services {

/// A file of trace events that is complete JSON after each write. It has a thread of its own, so
/// that a slow disk does not hold up the agent.
class TraceFile {
 public:
  /// Leaves what the file has until the first `add`, since a job that is refused for its name may
  /// have been given the file of the one that runs. An empty file becomes an empty trace. Throws
  /// `Error`.
  explicit TraceFile(const std::string& path);
  /// Waits for what has been added.
  ~TraceFile();

  /// Calls `done` on its own thread, with 0 or the errno of the first write that has failed.
  void add(std::string events, std::function<void(int problem)> done);

 private:
  void write(std::string events);

  Fd file_;
  off_t end_ = 0;
  int problem_ = 0;
  bool stopped_ = false;
  EventLoop loop_;
  std::thread thread_;
};

}  // namespace farside::services
