#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "launcher/binding.hpp"
#include "launcher/reaper.hpp"

namespace farside::services {

/// The processes that a launcher starts as ranks, through its reaper (see reaper.hpp). They are in
/// the launcher's process group, so that a terminal's keys and input reach them, unless they are
/// `apart`.
class Children {
 public:
  struct Start {
    int rank;
    /// Which of the commands it runs.
    std::uint32_t program = 0;
    /// `NAME=value`, on top of the launcher's own environment.
    std::vector<std::string> variables;
    /// Left empty, the launcher's own is inherited.
    Fd input;
    Fd output;
    Fd errors;
    /// Left empty, the rank is not bound.
    CpuList cpus;
    bool apart = false;
  };

  /// Call it before other threads exist, and use it only on that thread.
  explicit Children(CommandLines commands);
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children();

  /// Returns 0, or the errno with which the program could not be run.
  [[nodiscard]] int start(const Start& start);

  /// Reports each rank whose process has ended, with its wait status. Call it after the last
  /// `start`, and then whenever `fd()` is readable, until `empty()`.
  void reap(const std::function<void(int rank, pid_t pid, int status)>& report);

  void signal(int number) const;
  /// To those that are `apart`, and the processes that they have started.
  void signal_those_apart(int number) const;

  /// Empty unless that rank runs.
  [[nodiscard]] std::optional<pid_t> pid_of(int rank) const;

  /// Kills and reaps the ranks, down to the processes that they have started.
  void kill_ranks();
  /// Does the same to every other child of the launcher too.
  void kill_descendants();

  /// Lets the processes that ranks have left behind outlive the launcher.
  void release();

  [[nodiscard]] int fd() const { return reaper_.fd(); }
  [[nodiscard]] bool empty() const { return pid_of_.empty(); }

 private:
  /// Waits for a report, and adds it to `exits_` if it is one. Empty once the reaper has gone.
  std::optional<ReaperReport> read_report();
  void await_reaper();

  bootstrap::Channel reaper_{Fd()};
  /// 0 once it has been reaped.
  pid_t reaper_pid_ = 0;
  bool reaper_gone_ = false;
  /// By rank, until `reap` has reported it.
  std::map<int, pid_t> pid_of_;
  std::vector<ReaperReport> exits_;
};

}  // namespace farside::services
