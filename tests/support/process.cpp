#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/failure.hpp"
#include "bootstrap/spawn.hpp"
#include "support/temp_folder.hpp"

namespace farside::test {
namespace {

/// Output goes to a file in memory, so a child never blocks on it and no thread has to read it.
Fd capture_file() {
  Fd file = make_memfd("captured", 0);
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string contents(const Fd& file) {
  std::string text(file_size(file), '\0');
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

std::vector<std::string> test_environment(std::vector<std::string> variables) {
  const auto add_default = [&](const std::string& name, const std::string& value) {
    if (std::none_of(variables.begin(), variables.end(),
                     [&](const std::string& each) { return each.starts_with(name + '='); })) {
      variables.push_back(concat(name, '=', value));
    }
  };
  add_default("XDG_CONFIG_HOME", config_home());
  add_default("UCX_NET_DEVICES", "lo");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("FARSIDE_") || text.starts_with("SLURM_")) {
      add_default(std::string(text.substr(0, text.find('='))), "");
    }
  }
  return bootstrap::environment_with(std::move(variables));
}

}  // namespace

bool eventually(const std::function<bool()>& condition, std::chrono::seconds deadline) {
  const auto end = std::chrono::steady_clock::now() + deadline;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

std::ostream& operator<<(std::ostream& stream, const Result& result) {
  constexpr std::size_t kShown = 8192;
  return stream << "exit code " << result.code << (result.code == -1 ? " (deadline)" : "")
                << "\n--- stdout\n"
                << result.out.substr(0, kShown) << "--- stderr\n"
                << result.err.substr(0, kShown);
}

Process::Process(Command command, ProcessOptions options)
    : deadline_(options.deadline), out_(capture_file()), err_(capture_file()) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("create a pipe");
  const Fd reader(ends[0]);
  input_ = Fd(ends[1]);
  if (fcntl(ends[1], F_GETPIPE_SZ) < std::ssize(options.input) ||
      write(ends[1], options.input.data(), options.input.size()) < 0) {
    fail(ErrorCode::kTooLarge, "the input does not fit a pipe");
  }
  if (!options.keep_input_open) close_input();

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, reader.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, out_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, err_.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  std::vector<std::string> environment = test_environment(std::move(options.variables));
  const int problem =
      posix_spawnp(&pid_, command.front().c_str(), &files, &attributes,
                   bootstrap::c_strings(command).data(), bootstrap::c_strings(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (problem != 0) fail_errno(concat("run ", command.front()), problem);
}

Process::~Process() {
  // The child is reaped only now, so the group's number cannot have gone to another.
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Process::running() {
  siginfo_t info{};
  if (!code_ && waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0) {
    code_ = info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
  }
  return !code_;
}

Result Process::wait() {
  if (!eventually([this] { return !running(); }, deadline_)) {
    kill(-pid_, SIGKILL);
    code_ = -1;
  }
  return {*code_, out(), err()};
}

std::string Process::out() const { return contents(out_); }
std::string Process::err() const { return contents(err_); }

bool Process::prints(std::string_view text, std::size_t times) {
  const auto printed = [&] { return occurrences(out(), text) + occurrences(err(), text) >= times; };
  return eventually([&] { return !running() || printed(); }, deadline_) && printed();
}

void Process::signal(int number) const { kill(pid_, number); }

Result run(Command command, ProcessOptions options) {
  return Process(std::move(command), std::move(options)).wait();
}

namespace {

/// The letter of a process's or thread's state, which is Z also once it has gone.
char state_of(const std::filesystem::path& folder) {
  std::string status;
  std::getline(std::ifstream(folder / "stat"), status);
  const std::size_t name_end = status.rfind(") ");
  return name_end != std::string::npos ? status.at(name_end + 2) : 'Z';
}

}  // namespace

bool alive(pid_t pid) { return state_of(concat("/proc/", pid)) != 'Z'; }

void stop_process(pid_t pid) {
  kill(pid, SIGSTOP);
  const bool stopped = eventually([pid] {
    const std::filesystem::directory_iterator threads(concat("/proc/", pid, "/task"));
    return std::all_of(begin(threads), end(threads), [](const auto& thread) {
      const char state = state_of(thread);
      return state == 'T' || state == 'Z';
    });
  });
  if (!stopped) throw std::runtime_error(concat("process ", pid, " does not stop"));
}

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string_view::npos;
       at += part.size()) {
    ++count;
  }
  return count;
}

std::vector<std::string> sorted_lines(std::string_view text) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  std::sort(lines.begin(), lines.end());
  return lines;
}

}  // namespace farside::test
