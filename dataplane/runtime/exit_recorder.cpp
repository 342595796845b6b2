#include "runtime/exit_recorder.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "base/settings.hpp"

namespace farside {
namespace {

constexpr std::array kFatalSignals{SIGSEGV, SIGBUS, SIGFPE,  SIGILL,  SIGABRT, SIGTERM,
                                   SIGINT,  SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU, SIGXFSZ};

std::atomic<telemetry::StatusPage*> recorded_page = nullptr;
std::atomic<pid_t> recorded_process = 0;

/// After `finish()`: the socket to the agent, and its inode, since the program may close it.
std::atomic<int> kept_socket = -1;
std::atomic<ino_t> kept_inode = 0;
/// For an agent that is stopped, or waits long for the control service.
constexpr int kAgentTimeoutMs = 30'000;

ino_t inode_of(int fd) {
  struct stat file {};
  return fstat(fd, &file) == 0 ? file.st_ino : 0;
}

/// `Agent::on_gone` takes the shutdown for the rank's end, and closes the socket in turn.
void await_agent() {
  const int socket = kept_socket.exchange(-1);
  if (socket < 0 || inode_of(socket) != kept_inode) return;
  shutdown(socket, SHUT_WR);
  pollfd closed{socket, POLLRDHUP};
  poll(&closed, 1, kAgentTimeoutMs);
}

/// A forked child has the page too.
telemetry::StatusPage* own_page() {
  return recorded_process == getpid() ? recorded_page.load() : nullptr;
}

void note_signal(int number) {
  // A handler that the program has added since may chain to this one, and means to go on.
  struct sigaction present {};
  if (sigaction(number, nullptr, &present) != 0 || present.sa_handler != note_signal) return;
  if (telemetry::StatusPage* page = own_page()) {
    page->fatal_signal.set(number);
    await_agent();
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void note_exit(int code, void* /*unused*/) {
  if (telemetry::StatusPage* page = own_page()) {
    page->exit_code_plus_one.set((code & 255) + 1);
    await_agent();
  }
}

void replace_handlers(void (*from)(int), void (*to)(int)) {
  for (const int number : kFatalSignals) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action.sa_handler = to;
    action.sa_flags = SA_ONSTACK;
    sigaction(number, &action, nullptr);
  }
}

}  // namespace

ExitRecorder::ExitRecorder(telemetry::StatusPage& status, int agent_socket)
    : agent_socket_(agent_socket) {
  recorded_process = getpid();
  recorded_page = &status;
  replace_handlers(SIG_DFL, note_signal);
  on_exit(note_exit, nullptr);
}

ExitRecorder::~ExitRecorder() {
  // With an old size of 0, mremap maps the same shared pages again. They outlive `HostSharedState`.
  void* const page = text_setting("FARSIDE_AGENT")
                         ? MAP_FAILED
                         : mremap(recorded_page, 0, sizeof(telemetry::StatusPage), MREMAP_MAYMOVE);
  if (page == MAP_FAILED) {
    replace_handlers(note_signal, SIG_DFL);
    recorded_page = nullptr;
    return;
  }
  recorded_page = static_cast<telemetry::StatusPage*>(page);
  kept_inode = inode_of(agent_socket_);
  kept_socket = fcntl(agent_socket_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

}  // namespace farside
