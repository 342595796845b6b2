#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <numeric>
#include <thread>

#include "base/failure.hpp"
#include "bootstrap/agent_socket.hpp"
#include "bootstrap/launch_info.hpp"
#include "common/names.hpp"
#include "daemon/signals.hpp"
#include "launcher/children.hpp"
#include "launcher/debugger.hpp"
#include "launcher/host_services.hpp"
#include "launcher/launch.hpp"
#include "launcher/output.hpp"

namespace farside::services {
namespace {

using namespace services;

constexpr int kExitNotRunnable = 126;
constexpr int kExitNotFound = 127;

/// Checks the flags against each other, and fills in what they leave open.
RunOptions completed(RunOptions options) {
  const auto require = [](bool holds, const auto&... message) {
    if (!holds) fail(ErrorCode::kInvalidArgument, message...);
  };
  HostOptions& host = options.host;
  if (options.hosts > 1) {
    require(options.host_index.has_value(), "--hosts needs --host-index (or JOB_COMPLETION_INDEX)");
    require(host.control.has_value(), "--hosts needs --control HOST:PORT, the same on every host");
    require(host.job.has_value(), "--hosts needs --job NAME, the same on every host");
  }
  options.host_index = options.host_index.value_or(0);
  require(*options.host_index < options.hosts, "the host index is ", *options.host_index,
          "; with --hosts ", options.hosts, " it must be from 0 to ", options.hosts - 1);
  require(options.hosts - 1 + options.ranks <= bootstrap::kMaxJobSize, "a job can have at most ",
          bootstrap::kMaxJobSize, " ranks");
  // Every host may be given the same command line.
  host.embed_control = host.embed_control && options.host_index == 0;
  const CpuList usable = options.cpus.empty() ? CpuList() : usable_cpus();
  require(std::ranges::includes(usable, options.cpus),
          "--cpu-list has CPUs that are not among the ", "usable ones, ", format_cpu_list(usable));
  require(!options.output_dir || !options.tag_output,
          "--tag-output is for one stream of all ranks, and --output-dir gives each its own");
  if (options.output_dir) {
    std::error_code problem;
    std::filesystem::create_directories(*options.output_dir, problem);
    if (problem) fail_errno("make the folder " + quote(*options.output_dir), problem.value());
  }
  host.unnamed = !host.job;
  if (!host.job) host.job = bootstrap::default_job_name(options.programs.front().command.front());
  return options;
}

CommandLines commands_of(const RunOptions& options) {
  CommandLines commands;
  for (const Program& program : options.programs) commands.push_back(program.command);
  return commands;
}

/// As it was typed.
std::vector<std::string> whole_command_of(const RunOptions& options) {
  std::vector<std::string> words;
  for (const Program& program : options.programs) {
    if (!words.empty()) words.insert(words.end(), {":", "-n", concat(program.ranks), "--"});
    words.insert(words.end(), program.command.begin(), program.command.end());
  }
  return words;
}

/// This machine's, unless it is known already that no rank will be bound.
Topology topology_for(const RunOptions& options) {
  const bool alone = options.ranks == 1 && options.hosts == 1;
  if (!options.bind || alone || options.ranks > sysconf(_SC_NPROCESSORS_ONLN)) {
    return {nullptr, hwloc_topology_destroy};
  }
  return load_topology(options.cpus);
}

/// The CPUs of each of this host's ranks, or none if they are not to be bound.
std::vector<CpuList> plan_binding(const RunOptions& options, const Topology& topology,
                                  int first_rank, int size) {
  const bool one_machine = options.hosts > 1 && options.host.control->is_loopback();
  const int sharers = one_machine ? size : options.ranks;
  if (sharers == 1) return {};
  std::vector<CpuList> shares = share_cpus(topology, sharers);
  if (one_machine && !shares.empty()) shares.erase(shares.begin(), shares.begin() + first_rank);
  return shares;
}

bool same_file(int one, int other) {
  struct stat first {};
  struct stat second {};
  return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

/// Ends this process with `code` as soon as nobody takes its output.
void give_up_on_blocked_output(int code) {
  std::thread([code] {
    std::array<pollfd, 2> outputs{{{STDOUT_FILENO, POLLOUT}, {STDERR_FILENO, POLLOUT}}};
    do {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    } while (poll(outputs.data(), outputs.size(), 0) == 2);
    _exit(code);
  }).detach();
}

/// An agent that is also its ranks' parent.
class Launcher {
 public:
  explicit Launcher(RunOptions options)
      : options_(std::move(options)),
        topology_(topology_for(options_)),
        children_(commands_of(options_)),
        host_(loop_, options_.host, options_.ranks),
        agent_(loop_, bootstrap::listen_as_agent(socket_name_), host_.status(), agent_options()) {
    // Two threads that wrote to one pipe could split each other's lines.
    if (!same_file(STDOUT_FILENO, STDERR_FILENO)) separate_errors_.emplace(STDERR_FILENO);
  }

  int run() {
    if (const auto notice = host_.notice()) say(*notice);
    const Watch watch(loop_, signals_.fd(), [this] { take_signals(); });
    if (options_.hosts == 1) start_ranks(0, options_.ranks);
    loop_.run_until([this] { return children_.empty() && agent_.idle() && !agent_.undecided(); });
    agent_.outcome() ? kill_rest() : children_.release();

    // The output may have to wait for its reader, which must not keep a signal from ending this.
    stop_signal_ != 0 ? give_up_on_blocked_output(agent_.exit_code())
                      : Signals::release({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP});
    for (const std::string& line : report_) errors().say(line);
    if (const auto& trace = options_.host.recording.trace_file;
        trace && options_.host_index == 0 && !agent_.started()) {
      say(concat("warning: no trace is written to ", quote(*trace), ": not all ranks joined"));
    }
    const int problem = output_.finish();
    if (problem == 0 || problem == EPIPE) return agent_.exit_code();
    say(concat("cannot write the ranks' output: ", std::strerror(problem)));
    return agent_.exit_code() != 0 ? agent_.exit_code() : kExitFailed;
  }

 private:
  Output& errors() { return separate_errors_ ? *separate_errors_ : output_; }
  void say(const std::string& line) { errors().say(concat("farside: ", line)); }

  Agent::Options agent_options() {
    Agent::Options options = host_.agent_options();
    if (options_.hosts == 1) {
      options.ranks.resize(options.size = options_.ranks);
      std::iota(options.ranks.begin(), options.ranks.end(), 0);
    } else {
      options.slot.emplace().set_hosts(options_.hosts);
      options.slot->set_index(*options_.host_index);
      options.slot->set_ranks(options_.ranks);
      options.placed = [this](int first_rank, int size) { start_ranks(first_rank, size); };
    }
    options.say = [this](const std::string& line) { say(line); };
    options.command = whole_command_of(options_);
    options.report = [this](const std::vector<std::string>& lines) { report_ = lines; };
    options.kill_rest = [this] { kill_rest(); };
    return options;
  }

  void kill_rest() {
    children_.kill_ranks();
    host_.stop_gateway();
    children_.kill_descendants();
  }

  void start_ranks(int first_rank, int size) {
    placed_ = true;
    std::vector<CpuList> cpus = plan_binding(options_, topology_, first_rank, size);
    cpus.resize(options_.ranks, options_.cpus);
    first_rank_ = first_rank;
    std::vector<std::uint32_t> programs;
    for (std::uint32_t program = 0; program < options_.programs.size(); ++program) {
      programs.insert(programs.end(), options_.programs[program].ranks, program);
    }
    for (int index = 0; index < options_.ranks; ++index) {
      if (!start_rank(first_rank + index, size, programs[index], std::move(cpus[index]))) break;
    }
    exits_.emplace(loop_, children_.fd(), [this] { reap(); });
    reap();
  }

  bool start_rank(int rank, int size, std::uint32_t program, CpuList cpus) {
    const std::string tag = options_.tag_output ? concat('[', rank, "] ") : "";
    if (options_.report_bindings) {
      say(concat("rank ", rank, " (", host_name(),
                 cpus.empty() ? ") is not bound, and may use" : ") is bound to", " CPUs ",
                 format_cpu_list(cpus.empty() ? usable_cpus() : cpus)));
    }
    Children::Start start{.rank = rank,
                          .program = program,
                          .variables = options_.variables,
                          .cpus = std::move(cpus),
                          .apart = rank != 0 && first_rank_ == 0 && has_terminal_};
    try {
      start.output = options_.output_dir ? open_file(rank, ".out") : output_.open_source(tag, true);
      start.errors =
          options_.output_dir ? open_file(rank, ".err") : errors().open_source(tag, false);
    } catch (const Error& error) {
      agent_.end(make_outcome(v1::CAUSE_RANK_FAILED, error.message(), kExitFailed, rank));
      return false;
    }
    start.variables.insert(
        start.variables.end(),
        {concat("FARSIDE_RANK=", rank), concat("FARSIDE_SIZE=", size),
         concat("FARSIDE_LOCAL_RANK=", rank - first_rank_),
         concat("FARSIDE_LOCAL_SIZE=", options_.ranks), concat("FARSIDE_JOB=", *options_.host.job),
         concat("FARSIDE_AGENT=", socket_name_)});
    if (rank != 0) start.input = Fd(open("/dev/null", O_RDONLY | O_CLOEXEC));

    const int problem = children_.start(start);
    if (problem == 0) return true;
    const bool missing = problem == ENOENT;
    const std::string& given = options_.programs[program].command.front();
    const std::string shown = bootstrap::public_part_of(given);
    agent_.end(make_outcome(
        v1::CAUSE_RANK_FAILED,
        concat(
            "cannot run ", quote(shown), " on ", host_name(), ": ",
            missing ? "program not found" : std::strerror(problem),
            shown == given ? "" : "; give arguments as separate words, and set variables with env"),
        missing ? kExitNotFound : kExitNotRunnable, rank));
    return false;
  }

  [[nodiscard]] Fd open_file(int rank, const char* suffix) const {
    const std::string path = concat(options_.output_dir.value_or("."), "/rank-", rank, suffix);
    // The rank that it replaces may have said why it failed.
    const int mode = agent_.is_replacement() ? O_APPEND : O_TRUNC;
    Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0666));
    if (!file) fail_errno("write " + quote(path));
    return file;
  }

  void suspend() const {
    children_.signal_those_apart(SIGTSTP);
    Signals::raise_now(SIGTSTP);
    children_.signal_those_apart(SIGCONT);
  }

  void reap() {
    take_signals();  // One for the whole process group has come before the exits that it causes.
    children_.reap([this](int rank, pid_t pid, int status) {
      // A rank that dies of a signal that was passed on to it is not to blame.
      if (WIFSIGNALED(status) && WTERMSIG(status) == stop_signal_) stop();
      agent_.process_exited(rank, pid, status);
    });
    if (children_.empty()) exits_.reset();
  }

  void take_signals() {
    while (signals_.pending()) on_signal(signals_.next());
  }

  void on_signal(const signalfd_siginfo& info) {
    const auto number = static_cast<int>(info.ssi_signo);
    if (number == SIGCHLD) {
      // The gateway, the reaper, or orphans if this is a container's first process.
      while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
      return;
    }
    if (number == SIGTSTP) return suspend();
    // A terminal has sent what was typed to the whole process group already.
    const bool typed = info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
    const std::optional<pid_t> reader = children_.pid_of(0);
    if (typed && number == SIGINT && reader && runs_debugger(*reader)) return;
    typed ? children_.signal_those_apart(number) : children_.signal(number);
    if (number == SIGUSR1 || number == SIGUSR2) return;

    stop_signal_ = number;
    if (children_.empty()) agent_.stop_awaiting_service();
    if (kill_timer_.pending() || !placed_) {
      stop();
    } else {
      kill_timer_.start(options_.kill_after, [this] { stop(); });
    }
  }

  void stop() {
    agent_.leave(make_outcome(v1::CAUSE_INTERRUPTED,
                              concat("farside run on ", host_name(), " was stopped by signal ",
                                     stop_signal_, " (", strsignal(stop_signal_), ')'),
                              128 + stop_signal_));
  }

  RunOptions options_;
  std::string socket_name_ = concat("farside-run-", random_hex(12));
  Topology topology_;
  Signals signals_{SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP};
  /// If so, only rank 0 is in the terminal's process group, so that Ctrl-C can be for its debugger.
  bool has_terminal_ = isatty(STDIN_FILENO) == 1 && getpgrp() != 0;
  int first_rank_ = 0;
  std::vector<std::string> report_;
  int stop_signal_ = 0;
  Children children_;
  EventLoop loop_;
  bool placed_ = false;
  std::optional<Watch> exits_;
  Timer kill_timer_{loop_};
  HostServices host_;
  Output output_{STDOUT_FILENO};
  std::optional<Output> separate_errors_;
  Agent agent_;
};

}  // namespace

int run_job(RunOptions options) { return Launcher(completed(std::move(options))).run(); }

}  // namespace farside::services
