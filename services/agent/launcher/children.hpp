#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "agent/launcher/binding.hpp"
#include "base/fd.hpp"

namespace farside::services {

/// Raises the limit on open files as far as it goes, and returns the old one.
rlimit raise_file_limit();

/// The processes that a launcher starts as ranks. They stay in its process group, so that a
/// terminal's keys and input reach them, and the kernel kills them if the launcher dies.
class Children {
 public:
  struct Start {
    int rank;
    /// `NAME=value`, on top of the launcher's own environment.
    std::vector<std::string> variables;
    /// Left empty, the launcher's own is inherited.
    Fd input;
    Fd output;
    Fd errors;
    /// Left empty, the rank is not bound.
    CpuList cpus;
  };

  /// Call it before other threads exist, and keep it on that thread: a child dies with the thread
  /// that started it.
  explicit Children(std::vector<std::string> command);
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children();

  /// Returns 0, or the errno with which the program could not be run.
  [[nodiscard]] int start(const Start& start);

  /// Reports each rank whose process has ended, with its wait status.
  void reap(const std::function<void(int rank, pid_t pid, int status)>& report);

  void signal(int number) const;

  /// Kills and reaps all that is left, down to the processes that ranks have started.
  void kill_descendants();

  [[nodiscard]] bool empty() const { return rank_of_.empty(); }

 private:
  std::vector<std::string> command_;
  rlimit file_limit_;
  std::map<pid_t, int> rank_of_;
};

}  // namespace farside::services
