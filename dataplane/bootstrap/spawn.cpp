#include "bootstrap/spawn.hpp"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>

#include "base/failure.hpp"
#include "base/install_path.hpp"
#include "base/settings.hpp"

namespace farside::bootstrap {
namespace {

std::string farside_binary() {
  return text_setting("FARSIDE_BIN")
      .value_or((own_folder() / FARSIDE_LIB_TO_BIN / "farside").lexically_normal());
}

/// A service gets one descriptor and standard error, and nothing else of its parent's: no pipe that
/// a launcher waits on, and no blocked or ignored signal.
struct SpawnSettings {
  explicit SpawnSettings(const Fd& listener) {
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, listener.get(), kAgentListenerFd);
    posix_spawn_file_actions_addclosefrom_np(&files, kAgentListenerFd + 1);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
  }

  posix_spawn_file_actions_t files{};
  posix_spawnattr_t attributes{};
};

bool parent_is_slurmstepd() {
  std::string name;
  std::getline(std::ifstream(concat("/proc/", getppid(), "/comm")), name);
  return name == "slurmstepd";
}

/// All that a sibling needs between clone and exec, where it may only make system calls.
struct Sibling {
  std::vector<char*> arguments;
  std::vector<char*> environment;
  int listener;
  /// Written by the sibling, which shares this memory.
  volatile int problem = 0;
};

int become_sibling(void* argument) {
  auto& sibling = *static_cast<Sibling*>(argument);
  dup2(sibling.listener, kAgentListenerFd);
  fcntl(kAgentListenerFd, F_SETFD, 0);
  closefrom(kAgentListenerFd + 1);
  const int null = open("/dev/null", O_RDWR);
  dup2(null, STDIN_FILENO);
  dup2(null, STDOUT_FILENO);
  if (null > kAgentListenerFd) close(null);
  execvpe(sibling.arguments.front(), sibling.arguments.data(), sibling.environment.data());
  sibling.problem = errno;
  _exit(1);
}

/// As `spawn_service`, but as a child of this process's parent, which posix_spawn cannot do. It
/// starts with every signal blocked, so that none of this process's handlers runs in it.
void spawn_sibling(std::vector<std::string> command, const Fd& listener,
                   std::vector<std::string> variables, std::string_view action) {
  std::vector<std::string> environment = environment_with(std::move(variables));
  Sibling sibling{c_strings(command), c_strings(environment), listener.get()};
  std::vector<std::byte> stack(256 * 1024);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int pid = clone(become_sibling, stack.data() + stack.size(),
                        CLONE_VM | CLONE_VFORK | CLONE_PARENT | SIGCHLD, &sibling);
  const int problem = pid < 0 ? errno : sibling.problem;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (problem != 0) fail_errno(action, problem);
}

}  // namespace

pid_t spawn_service(std::vector<std::string> command, const Fd& gift,
                    std::vector<std::string> variables, std::string_view action) {
  std::vector<std::string> environment = environment_with(std::move(variables));
  const SpawnSettings settings(gift);
  pid_t pid = 0;
  const int problem =
      posix_spawnp(&pid, command.front().c_str(), &settings.files, &settings.attributes,
                   c_strings(command).data(), c_strings(environment).data());
  if (problem != 0) fail_errno(action, problem);
  return pid;
}

void exec_launcher(int ranks, std::span<const std::string> arguments) {
  std::vector<std::string> command{
      farside_binary(), "run", "-n",
      concat(ranks),    "--",  std::filesystem::read_symlink("/proc/self/exe")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  execvp(command[0].c_str(), c_strings(command).data());
  fail(ErrorCode::kSystem, "cannot start '", printable(command[0]), "': ", std::strerror(errno));
}

void spawn_agent(const Fd& listener, const LaunchInfo& info) {
  std::vector<std::string> command{farside_binary(), "agent"};
  const std::string action = concat("start the agent '", printable(command[0]),
                                    "' (FARSIDE_BIN names the farside binary)");
  command.insert(command.end(), info.agent_flags.begin(), info.agent_flags.end());
  if (!text_setting("FARSIDE_JOB")) command.emplace_back("--unnamed");
  std::vector<std::string> variables = info.agent_variables;
  variables.push_back(concat("FARSIDE_JOB=", info.job));
  if (parent_is_slurmstepd()) {
    // With proctrack/cgroup, slurmstepd sends a step's signals only to its own children.
    command.emplace_back("--beside-tasks");
    return spawn_sibling(std::move(command), listener, std::move(variables), action);
  }
  const pid_t pid = spawn_service(std::move(command), listener, std::move(variables), action);
  // This process forks the agent proper and exits. The application may reap it first.
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status != 0) {
    fail(ErrorCode::kUnreachable, "cannot ", action, ": it failed at once");
  }
}

std::vector<std::string> environment_with(std::vector<std::string> variables) {
  const std::ptrdiff_t replacements = std::ssize(variables);
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const std::string_view name = inherited.substr(0, inherited.find('=') + 1);
    if (std::none_of(variables.begin(), variables.begin() + replacements,
                     [&](const std::string& each) { return each.starts_with(name); })) {
      variables.emplace_back(inherited);
    }
  }
  return variables;
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& each : strings) pointers.push_back(each.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace farside::bootstrap
