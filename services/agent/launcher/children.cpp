#include "agent/launcher/children.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "base/text.hpp"
#include "host/spawn.hpp"

namespace farside::services {
namespace {

/// All that a child needs between vfork and exec, where it may only make system calls.
struct Launch {
  const Children::Start& start;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  std::vector<cpu_set_t> cpus;
  rlimit file_limit;
  pid_t parent = getpid();
  /// Written by the child, which shares this memory.
  volatile int problem = 0;
};

[[noreturn]] void become_rank(Launch& launch) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launch.parent) _exit(1);
  if (launch.start.input) dup2(launch.start.input.get(), STDIN_FILENO);
  dup2(launch.start.output.get(), STDOUT_FILENO);
  dup2(launch.start.errors.get(), STDERR_FILENO);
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

// posix_spawn can set neither the death signal nor the affinity, and fork copies gRPC's mappings.
[[gnu::noinline]] pid_t spawn(Launch& launch) {
  const pid_t pid = vfork();
  if (pid == 0) become_rank(launch);
  return pid;
}

std::vector<cpu_set_t> to_mask(const CpuList& cpus) {
  if (cpus.empty()) return {};
  std::vector<cpu_set_t> mask(*std::max_element(cpus.begin(), cpus.end()) / CPU_SETSIZE + 1);
  for (const int cpu : cpus) CPU_SET_S(cpu, mask.size() * sizeof(cpu_set_t), mask.data());
  return mask;
}

}  // namespace

rlimit raise_file_limit() {
  rlimit old{};
  getrlimit(RLIMIT_NOFILE, &old);
  const rlimit raised{old.rlim_max, old.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return old;
}

Children::Children(std::vector<std::string> command)
    : command_(std::move(command)), file_limit_(raise_file_limit()) {
  // What a rank leaves behind becomes this process's child, where kill_descendants() finds it.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGCHLD, SIG_DFL);
}

Children::~Children() {
  if (!empty()) kill_descendants();
}

int Children::start(const Start& start) {
  std::vector<std::string> environment = host::environment_with(start.variables);
  Launch launch{start, host::c_strings(command_), host::c_strings(environment), to_mask(start.cpus),
                file_limit_};
  const pid_t pid = spawn(launch);
  if (pid < 0) return errno;
  if (launch.problem != 0) {
    waitpid(pid, nullptr, 0);
    return launch.problem;
  }
  rank_of_[pid] = start.rank;
  return 0;
}

void Children::reap(const std::function<void(int, pid_t, int)>& report) {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (const auto child = rank_of_.extract(pid)) report(child.mapped(), pid, status);
  }
}

void Children::signal(int number) const {
  for (const auto& [pid, rank] : rank_of_) kill(pid, number);
}

void Children::kill_descendants() {
  std::vector<pid_t> generation;
  for (const auto& [pid, rank] : std::exchange(rank_of_, {})) generation.push_back(pid);
  do {
    for (const pid_t pid : generation) kill(pid, SIGKILL);
    for (const pid_t pid : generation) waitpid(pid, nullptr, 0);
    generation.clear();
    std::ifstream adopted(concat("/proc/self/task/", gettid(), "/children"));
    for (pid_t pid = 0; adopted >> pid;) {
      if (kill(pid, 0) == 0) generation.push_back(pid);
    }
  } while (!generation.empty());
}

}  // namespace farside::services
