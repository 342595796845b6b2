#include "agent/launcher/children.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/bytes.hpp"
#include "base/failure.hpp"

namespace farside::services {
namespace {

std::string packet_of(const KeeperOrder& order) {
  return {reinterpret_cast<const char*>(&order), sizeof order};
}

}  // namespace

rlimit raise_file_limit() {
  rlimit old{};
  getrlimit(RLIMIT_NOFILE, &old);
  const rlimit raised{old.rlim_max, old.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return old;
}

Children::Children(std::vector<std::string> command) {
  const rlimit file_limit = raise_file_limit();
  // If the keeper is killed, its descendants become this process's, for kill_descendants().
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_errno("create a socket for the ranks' parent process");
  }
  keeper_ = host::Channel(Fd(ends[0]));
  const host::Channel launcher{Fd(ends[1])};
  keeper_pid_ = fork();
  if (keeper_pid_ < 0) fail_errno("start the ranks' parent process");
  if (keeper_pid_ != 0) return;
  close(keeper_.fd());
  run_keeper(launcher, std::move(command), file_limit);
}

Children::~Children() { empty() ? release() : kill_descendants(); }

int Children::start(const Start& start) {
  std::string packet = packet_of(
      {KeeperOrder::Kind::kStart, start.rank, static_cast<std::uint32_t>(start.cpus.size())});
  for (const int cpu : start.cpus) packet.append(reinterpret_cast<const char*>(&cpu), sizeof cpu);
  for (const std::string& variable : start.variables) packet += variable + '\0';
  if (start.input) {
    keeper_.send_packet(packet, {start.output.get(), start.errors.get(), start.input.get()});
  } else {
    keeper_.send_packet(packet, {start.output.get(), start.errors.get()});
  }
  while (const std::optional<KeeperReport> report = hear_keeper()) {
    if (report->kind != KeeperReport::Kind::kStarted) continue;
    if (report->value == 0) pid_of_[start.rank] = report->pid;
    return report->value;
  }
  return ECHILD;
}

std::optional<KeeperReport> Children::hear_keeper() {
  const std::optional<host::Packet> packet = keeper_.receive_packet();
  if (!packet) {
    keeper_gone_ = true;
    return std::nullopt;
  }
  const auto report = load<KeeperReport>(packet->bytes.data());
  if (report.kind == KeeperReport::Kind::kExited) exits_.push_back(report);
  return report;
}

void Children::reap(const std::function<void(int, pid_t, int)>& report) {
  for (pollfd input{fd(), POLLIN}; !keeper_gone_ && poll(&input, 1, 0) == 1;) hear_keeper();
  for (const KeeperReport& exit : std::exchange(exits_, {})) {
    if (pid_of_.erase(exit.rank) != 0) report(exit.rank, exit.pid, exit.value);
  }
  if (!keeper_gone_) return;
  // PR_SET_PDEATHSIG has killed them with the keeper.
  for (const auto& [rank, pid] : std::exchange(pid_of_, {})) {
    report(rank, pid, W_EXITCODE(0, SIGKILL));
  }
}

void Children::signal(int number) const {
  keeper_.send_packet(packet_of({KeeperOrder::Kind::kSignal, number}));
}

void Children::release() {
  keeper_.send_packet(packet_of({KeeperOrder::Kind::kLeave}));
  await_keeper();
}

void Children::kill_descendants() {
  pid_of_.clear();
  await_keeper();
  kill_descendants_of_this_thread();
}

void Children::await_keeper() {
  shutdown(fd(), SHUT_RDWR);
  if (keeper_pid_ != 0) waitpid(std::exchange(keeper_pid_, 0), nullptr, 0);
}

}  // namespace farside::services
