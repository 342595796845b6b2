#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace farside::test {

using Command = std::vector<std::string>;

/// Long enough for a loaded machine; reached only by a test that fails.
inline constexpr std::chrono::seconds kDeadline{60};

/// Polls `condition`. False if it has not held by the deadline.
[[nodiscard]] bool eventually(const std::function<bool()>& condition,
                              std::chrono::seconds deadline = kDeadline);

struct Result {
  /// The exit code, 128+N for signal N, or -1 if the process was killed at its deadline.
  int code = -1;
  std::string out;
  std::string err;
};
std::ostream& operator<<(std::ostream& stream, const Result& result);

struct ProcessOptions {
  /// `NAME=value`. They go on top of this process's environment, in which Farside's own variables
  /// are blank, XDG_CONFIG_HOME is `config_home()`, and UCX keeps to loopback.
  std::vector<std::string> variables;
  /// Standard input, which ends after it unless `keep_input_open` is set.
  std::string input;
  bool keep_input_open = false;
  std::chrono::seconds deadline = kDeadline;
};

/// A real child process in a process group of its own, with its output captured. The group is
/// killed when this is destroyed.
class Process {
 public:
  explicit Process(Command command, ProcessOptions options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Waits for it to exit, or kills it at its deadline.
  Result wait();
  [[nodiscard]] bool running();

  /// What it has written so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

  /// Waits until its output or its errors hold `text` that many times. False if it exits first.
  [[nodiscard]] bool prints(std::string_view text, std::size_t times = 1);

  void close_input() { input_ = Fd(); }
  void signal(int number) const;
  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  std::chrono::seconds deadline_;
  Fd input_;
  Fd out_;
  Fd err_;
  pid_t pid_ = 0;
  std::optional<int> code_;
};

/// Runs a command to its end.
Result run(Command command, ProcessOptions options = {});

/// Whether a process exists and is not a zombie.
bool alive(pid_t pid);

/// Sends SIGSTOP and waits for it to take effect. Until the thread that takes the signal gets a
/// CPU, the others run on.
void stop_process(pid_t pid);

std::size_t occurrences(std::string_view text, std::string_view part);
std::vector<std::string> sorted_lines(std::string_view text);

}  // namespace farside::test
