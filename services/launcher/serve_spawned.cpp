#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/failure.hpp"
#include "base/process.hpp"
#include "base/settings.hpp"
#include "bootstrap/spawn.hpp"
#include "common/variables.hpp"
#include "launcher/host_services.hpp"
#include "launcher/interruption.hpp"
#include "launcher/launch.hpp"

namespace farside::services {
namespace {

/// Stands in for an agent that could not be set up, so that each rank's `join()` throws the reason.
class RefusingAgent final : private RankPort::Listener {
 public:
  RefusingAgent(EventLoop& loop, Fd socket, const Error& error)
      : refusal_{error.code(), error.what()}, port_(loop, std::move(socket), *this) {}

  [[nodiscard]] bool idle() const { return port_.empty(); }

 private:
  void on_message(RankConnection& from, bootstrap::Message /*message*/) override {
    from.send(refusal_);
  }
  void on_gone(RankConnection& /*connection*/) override {}

  bootstrap::Refused refusal_;
  RankPort port_;
};

Fd inherited_listener() {
  int listening = 0;
  socklen_t length = sizeof listening;
  getsockopt(bootstrap::kAgentListenerFd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &length);
  if (listening == 0) {
    fail(ErrorCode::kInvalidArgument,
         "a program's first rank starts the agent by itself; to start a job, use farside run");
  }
  return Fd(bootstrap::kAgentListenerFd);
}

/// Leaves the rank with no child to reap, and drops the rank's session and pinning.
void detach(bool child_of_rank) {
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t pid = child_of_rank ? fork() : 0;
  if (pid < 0) fail_errno("detach the agent");
  if (pid > 0) _exit(0);
  setsid();
  std::array<cpu_set_t, 8> all{};
  std::memset(all.data(), 0xff, sizeof all);
  sched_setaffinity(0, sizeof all, all.data());
  raise_file_limit();
}

/// Whoever reads the ranks' standard error waits for this process to close it too.
void release_stderr() { dup2(STDOUT_FILENO, STDERR_FILENO); }

}  // namespace

int serve_spawned(const SpawnOptions& spawn, const std::function<HostOptions()>& parse) {
  Fd listener = inherited_listener();
  detach(!spawn.beside_tasks);
  const bool in_slurm = spawn.beside_tasks || text_setting("SLURM_STEP_ID");
  Interruption interruption(in_slurm);
  EventLoop loop;
  std::optional<HostServices> host;
  bool shared_service = false;
  try {
    const HostOptions given = parse();
    shared_service = given.control.has_value();
    host.emplace(loop, given, 1);
  } catch (const Error& error) {
    release_stderr();
    const RefusingAgent refuser(loop, std::move(listener), error);
    loop.run_until([&] { return refuser.idle(); });
    return kExitFailed;
  }

  Agent::Options options = host->agent_options();
  options.say = [](const std::string& line) {
    std::fprintf(stderr, "farside: %s\n", line.c_str());
  };
  for (const auto& warning : warn_of_unknown_variables(environ)) options.say(warning);
  // A shared service tells Prometheus the address, and a line from each host would be noise.
  if (const auto notice = host->notice(); notice && !shared_service) options.say(*notice);
  options.interruption = [&] { return interruption.outcome_for_loss(); };
  options.grace = [&](const v1::Outcome& outcome) { return interruption.grace_left(outcome); };
  options.report = [](const std::vector<std::string>& lines) {
    for (const std::string& line : lines) std::fprintf(stderr, "%s\n", line.c_str());
  };
  options.launch = spawn.launch;
  options.dies_with_ranks = in_slurm;
  // Slurm, or the end of a container's first process, kills whatever outlives the ranks.
  options.before_release = [&] { host->stop_gateway(); };
  Agent agent(loop, std::move(listener), host->status(), std::move(options));
  const Watch watch(loop, interruption.fd(), [&] {
    const std::optional<v1::Outcome> outcome = interruption.outcome();
    if (!outcome || agent.deserted()) return;
    // Slurm ends the step itself, and the signal may be only a warning.
    in_slurm ? agent.warn(*outcome) : agent.leave(*outcome);
  });
  loop.run_until([&] {
    if (agent.deserted()) release_stderr();
    return agent.idle();
  });
  return 0;
}

}  // namespace farside::services
