#include "launcher/reaper.hpp"

#include <absl/strings/str_split.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <map>

#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "bootstrap/spawn.hpp"

namespace farside::services {
namespace {

/// All that a child needs between vfork and exec, where it may only make system calls.
struct Launch {
  /// As in `ReaperCommand::Kind::kStart`.
  const std::vector<Fd>& streams;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  std::vector<cpu_set_t> cpus;
  rlimit file_limit;
  pid_t group;
  pid_t parent = getpid();
  pid_t launcher = getppid();
  /// Written by the child, which shares this memory.
  volatile int problem = 0;
};

[[noreturn]] void become_rank(Launch& launch) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launch.parent) _exit(1);
  // Where Yama lets only ancestors trace a process, this allows `farside why --stacks`.
  prctl(PR_SET_PTRACER, launch.launcher);
  if (launch.group != 0) setpgid(0, launch.group);
  dup2(launch.streams[0].get(), STDOUT_FILENO);
  dup2(launch.streams[1].get(), STDERR_FILENO);
  if (launch.streams.size() > 2) dup2(launch.streams[2].get(), STDIN_FILENO);
  if (!launch.cpus.empty()) {
    sched_setaffinity(0, launch.cpus.size() * sizeof(cpu_set_t), launch.cpus.data());
  }
  setrlimit(RLIMIT_NOFILE, &launch.file_limit);
  // A script's background jobs ignore the first two, which would make forwarding them useless.
  for (const int number : {SIGINT, SIGQUIT, SIGPIPE}) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execvpe(launch.arguments.front(), launch.arguments.data(), launch.environment.data());
  launch.problem = errno;
  _exit(1);
}

// posix_spawn can set neither the death signal nor the affinity.
[[gnu::noinline]] pid_t spawn(Launch& launch) {
  const pid_t pid = vfork();
  if (pid == 0) become_rank(launch);
  return pid;
}

/// Takes `count` CPU numbers from the front of `bytes`.
std::vector<cpu_set_t> take_mask(std::string_view& bytes, std::uint32_t count) {
  std::vector<cpu_set_t> mask;
  for (; count != 0; --count, bytes.remove_prefix(sizeof(int))) {
    const auto cpu = load<int>(bytes.data());
    mask.resize(std::max<std::size_t>(mask.size(), cpu / CPU_SETSIZE + 1));
    CPU_SET_S(cpu, mask.size() * sizeof(cpu_set_t), mask.data());
  }
  return mask;
}

class Reaper {
 public:
  Reaper(const bootstrap::Channel& launcher, CommandLines commands, const rlimit& file_limit)
      : launcher_(launcher), commands_(std::move(commands)), file_limit_(file_limit) {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    exits_ = Fd(signalfd(-1, &signals, SFD_CLOEXEC));
    if (!exits_) fail_errno("watch for the ranks' exits");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "farside-reaper");
    // Out of reach of a SIGKILL for the launcher's process group. The group's number is 0 if its
    // leader is outside this pid namespace, and ranks could then not be put back in it.
    if (group_ != 0) setpgid(0, 0);
  }

  /// Returns when the launcher has gone.
  void serve() {
    while (true) {
      std::array<pollfd, 2> inputs{{{launcher_.fd(), POLLIN}, {exits_.get(), POLLIN}}};
      poll(inputs.data(), inputs.size(), -1);
      if (inputs[1].revents != 0) reap();
      if (inputs[0].revents == 0) continue;
      const std::optional<bootstrap::Packet> packet = launcher_.receive_packet();
      if (!packet) return;
      obey(*packet);
    }
  }

 private:
  void obey(const bootstrap::Packet& packet) {
    const auto order = load<ReaperCommand>(packet.bytes.data());
    switch (order.kind) {
      case ReaperCommand::Kind::kStart: return start(order, packet);
      case ReaperCommand::Kind::kSignal:
        for (const auto& [pid, rank] : rank_of_) kill(pid, order.number);
        return;
      case ReaperCommand::Kind::kLeave: _exit(0);
    }
  }

  void start(const ReaperCommand& order, const bootstrap::Packet& packet) {
    std::string_view rest = std::string_view(packet.bytes).substr(sizeof order);
    std::vector<cpu_set_t> cpus = take_mask(rest, order.cpus);
    std::vector<std::string> environment =
        bootstrap::environment_with(absl::StrSplit(std::string(rest), '\0', absl::SkipEmpty()));
    Launch launch{packet.descriptors,
                  bootstrap::c_strings(commands_[order.program]),
                  bootstrap::c_strings(environment),
                  std::move(cpus),
                  file_limit_,
                  order.apart != 0 ? 0 : group_};
    const pid_t pid = spawn(launch);
    const int problem = pid < 0 ? errno : launch.problem;
    if (problem == 0) rank_of_[pid] = order.number;
    report({ReaperReport::Kind::kStarted, order.number, pid, problem});
  }

  void reap() {
    signalfd_siginfo ignored{};
    std::ignore = read(exits_.get(), &ignored, sizeof ignored);
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (const auto child = rank_of_.extract(pid)) {
        report({ReaperReport::Kind::kExited, child.mapped(), pid, status});
      }
    }
  }

  void report(const ReaperReport& news) const {
    launcher_.send_packet({reinterpret_cast<const char*>(&news), sizeof news});
  }

  const bootstrap::Channel& launcher_;
  CommandLines commands_;
  rlimit file_limit_;
  pid_t group_ = getpgrp();
  Fd exits_;
  std::map<pid_t, int> rank_of_;
};

}  // namespace

void run_reaper(const bootstrap::Channel& launcher, CommandLines commands,
                const rlimit& file_limit) {
  try {
    Reaper(launcher, std::move(commands), file_limit).serve();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "farside: %s\n", error.what());
  }
  kill_descendants_of_this_thread();
  _exit(0);
}

void kill_descendants_of_this_thread() {
  std::vector<pid_t> generation;
  do {
    for (const pid_t pid : generation) waitpid(pid, nullptr, 0);
    generation.clear();
    std::ifstream children(concat("/proc/self/task/", gettid(), "/children"));
    for (pid_t pid = 0; children >> pid;) {
      if (kill(pid, SIGKILL) == 0) generation.push_back(pid);
    }
  } while (!generation.empty());
}

}  // namespace farside::services
