#pragma once

#include <list>
#include <optional>
#include <string>
#include <thread>

#include "common/event_loop.hpp"
#include "launcher/line_merger.hpp"

namespace farside::services {

/// Passes what ranks write to one of the launcher's own descriptors, line by line. It has a thread
/// of its own, so that a slow reader holds up the ranks that write and never the agent.
class Output {
 public:
  explicit Output(int destination);
  ~Output() { finish(); }

  /// A descriptor for a rank to write to. With `interactive`, and a terminal as the destination, it
  /// is a terminal too, so that the rank's stdio does not hold lines back.
  Fd open_source(std::string tag, bool interactive);

  /// Writes a line of the launcher's own, after what the ranks have written so far.
  void say(std::string line);

  /// Writes what is left, without waiting for processes that still hold a source open. Returns the
  /// errno of a failed write, or 0.
  int finish();

 private:
  struct Source {
    Fd fd;
    LineMerger::Source text;
    std::optional<Watch> watch;
  };

  /// Returns the number of bytes read.
  std::size_t pump(Source& source);
  void pump_all();
  void await_deadline();
  void write(std::string_view text);

  int destination_;
  bool terminal_;
  EventLoop loop_;
  Timer merger_timer_{loop_};
  LineMerger merger_;
  LineMerger::Source own_lines_;
  std::list<Source> sources_;
  std::string buffer_;
  int problem_ = 0;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace farside::services
