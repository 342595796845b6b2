#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "bootstrap/channel.hpp"

// The reaper is the process between a launcher and its ranks. It starts the ranks, and adopts the
// processes that they orphan. It outlives a launcher that gets SIGKILL, and then kills them all.
namespace farside::services {

/// The job's programs, each with its arguments.
using CommandLines = std::vector<std::vector<std::string>>;

/// Launcher to reaper. When the launcher shuts the socket down or dies, the reaper kills all its
/// descendants and exits.
struct ReaperCommand {
  enum class Kind : std::int32_t {
    /// Starts rank `number`. The packet goes on with `cpus` CPU numbers, and then with `NAME=value`
    /// strings that each end in a null. It carries standard output, error, and perhaps input.
    kStart,
    /// Sends signal `number` to the ranks.
    kSignal,
    /// Exits, and lets the descendants live.
    kLeave,
  };
  Kind kind = Kind::kLeave;
  std::int32_t number = 0;
  std::uint32_t cpus = 0;
  /// Which of the commands it runs.
  std::uint32_t program = 0;
  /// 1 to leave it in the reaper's process group, and not put it in the launcher's.
  std::uint32_t apart = 0;
};

/// Reaper to launcher.
struct ReaperReport {
  enum class Kind : std::int32_t {
    /// Answers `kStart`. `value` is 0, or the errno with which the program could not be run.
    kStarted,
    /// `value` is the wait status.
    kExited,
  };
  Kind kind = Kind::kStarted;
  std::int32_t rank = 0;
  pid_t pid = 0;
  std::int32_t value = 0;
};

/// For the child of a launcher that has forked before it had other threads.
[[noreturn]] void run_reaper(const bootstrap::Channel& launcher, CommandLines commands,
                             const rlimit& file_limit);

/// Kills and reaps the children of this thread, and theirs in turn. The process must be a
/// subreaper.
void kill_descendants_of_this_thread();

}  // namespace farside::services
