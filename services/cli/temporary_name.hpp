#pragma once

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "base/failure.hpp"
#include "base/fd.hpp"
#include "common/names.hpp"

namespace farside::services::cli {

/// An unused, hidden name in a folder. A child process removes the file of that name once this is
/// destroyed or this process has died, since SIGKILL runs no handler.
class TemporaryName {
 public:
  /// Throws `Error`.
  explicit TemporaryName(const std::filesystem::path& folder);
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  [[nodiscard]] const char* path() const { return path_.c_str(); }

 private:
  std::filesystem::path path_;
  /// The child waits for this end of a pipe to close.
  Fd writer_;
  pid_t child_ = -1;
};

inline TemporaryName::TemporaryName(const std::filesystem::path& folder)
    : path_(folder / (".farside-" + random_hex(8))) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("make a pipe");
  const Fd reader(ends[0]);
  writer_ = Fd(ends[1]);

  // The child keeps every signal blocked, since Slurm and systemd signal all of a job's processes.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  child_ = fork();
  if (child_ == 0) {
    // The parent has gRPC's threads, so these calls are all async-signal-safe.
    close(ends[1]);
    for (char unused = 0; read(ends[0], &unused, 1) > 0;) continue;
    unlink(path());
    _exit(0);
  }
  const int last_error = errno;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (child_ < 0) fail_errno("start the process that removes an unfinished file", last_error);
  // `timeout` and a shell's `kill %1` send SIGKILL to the whole group.
  setpgid(child_, child_);
}

inline TemporaryName::~TemporaryName() {
  writer_ = Fd();
  TEMP_FAILURE_RETRY(waitpid(child_, nullptr, 0));
}

}  // namespace farside::services::cli
