#include "job/last_words.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace farside {
namespace {

constexpr std::array kFatalSignals{SIGSEGV, SIGBUS, SIGFPE,  SIGILL,  SIGABRT, SIGTERM,
                                   SIGINT,  SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU, SIGXFSZ};

std::atomic<host::StatusPage*> witnessed_page = nullptr;
std::atomic<pid_t> witnessed_process = 0;

/// A forked child has the page too.
host::StatusPage* own_page() {
  return witnessed_process == getpid() ? witnessed_page.load() : nullptr;
}

void note_signal(int number) {
  // A handler that the program has added since may chain to this one, and means to go on.
  struct sigaction present {};
  if (sigaction(number, nullptr, &present) != 0 || present.sa_handler != note_signal) return;
  if (host::StatusPage* page = own_page()) page->fatal_signal.set(number);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void note_exit(int code, void* /*unused*/) {
  if (host::StatusPage* page = own_page()) page->exit_code_plus_one.set((code & 255) + 1);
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

LastWords::LastWords(host::StatusPage& status) {
  witnessed_process = getpid();
  witnessed_page = &status;
  replace_handlers(SIG_DFL, note_signal);
  on_exit(note_exit, nullptr);
}

LastWords::~LastWords() {
  replace_handlers(note_signal, SIG_DFL);
  witnessed_page = nullptr;
}

}  // namespace farside
