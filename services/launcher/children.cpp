#include "launcher/children.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "base/process.hpp"

namespace farside::services {
namespace {

std::string packet_of(const ReaperCommand& order) {
  return {reinterpret_cast<const char*>(&order), sizeof order};
}

}  // namespace

Children::Children(CommandLines commands) {
  const rlimit file_limit = raise_file_limit();
  // If the reaper is killed, its descendants become this process's, for kill_descendants().
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_errno("create a socket for the ranks' parent process");
  }
  reaper_ = bootstrap::Channel(Fd(ends[0]));
  const bootstrap::Channel launcher{Fd(ends[1])};
  reaper_pid_ = fork();
  if (reaper_pid_ < 0) fail_errno("start the ranks' parent process");
  if (reaper_pid_ != 0) return;
  close(reaper_.fd());
  run_reaper(launcher, std::move(commands), file_limit);
}

Children::~Children() { empty() ? release() : kill_descendants(); }

int Children::start(const Start& start) {
  std::string packet = packet_of({ReaperCommand::Kind::kStart, start.rank,
                                  static_cast<std::uint32_t>(start.cpus.size()), start.program,
                                  start.apart ? 1U : 0U});
  for (const int cpu : start.cpus) packet.append(reinterpret_cast<const char*>(&cpu), sizeof cpu);
  for (const std::string& variable : start.variables) packet += variable + '\0';
  if (start.input) {
    reaper_.send_packet(packet, {start.output.get(), start.errors.get(), start.input.get()});
  } else {
    reaper_.send_packet(packet, {start.output.get(), start.errors.get()});
  }
  while (const std::optional<ReaperReport> report = read_report()) {
    if (report->kind != ReaperReport::Kind::kStarted) continue;
    if (report->value == 0) pid_of_[start.rank] = report->pid;
    return report->value;
  }
  return ECHILD;
}

std::optional<ReaperReport> Children::read_report() {
  const std::optional<bootstrap::Packet> packet = reaper_.receive_packet();
  if (!packet) {
    reaper_gone_ = true;
    return std::nullopt;
  }
  const auto report = load<ReaperReport>(packet->bytes.data());
  if (report.kind == ReaperReport::Kind::kExited) exits_.push_back(report);
  return report;
}

void Children::reap(const std::function<void(int, pid_t, int)>& report) {
  for (pollfd input{fd(), POLLIN}; !reaper_gone_ && poll(&input, 1, 0) == 1;) read_report();
  for (const ReaperReport& exit : std::exchange(exits_, {})) {
    if (pid_of_.erase(exit.rank) != 0) report(exit.rank, exit.pid, exit.value);
  }
  if (!reaper_gone_) return;
  // PR_SET_PDEATHSIG has killed them with the reaper.
  for (const auto& [rank, pid] : std::exchange(pid_of_, {})) {
    report(rank, pid, W_EXITCODE(0, SIGKILL));
  }
}

void Children::signal(int number) const {
  reaper_.send_packet(packet_of({ReaperCommand::Kind::kSignal, number}));
}

void Children::signal_those_apart(int number) const {
  // The reaper leads their group, and blocks every signal.
  if (reaper_pid_ != 0 && !reaper_gone_) killpg(reaper_pid_, number);
}

std::optional<pid_t> Children::pid_of(int rank) const {
  const auto found = pid_of_.find(rank);
  return found != pid_of_.end() ? std::optional(found->second) : std::nullopt;
}

void Children::release() {
  reaper_.send_packet(packet_of({ReaperCommand::Kind::kLeave}));
  await_reaper();
}

void Children::kill_ranks() {
  pid_of_.clear();
  await_reaper();
}

void Children::kill_descendants() {
  kill_ranks();
  kill_descendants_of_this_thread();
}

void Children::await_reaper() {
  shutdown(fd(), SHUT_RDWR);
  if (reaper_pid_ != 0) waitpid(std::exchange(reaper_pid_, 0), nullptr, 0);
}

}  // namespace farside::services
