// Backtraces, freezing for a debugger, and fatal errors.

#include "compat/gasnet/debugging.hpp"

#include <execinfo.h>
#include <strings.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdarg>
#include <sstream>
#include <tuple>

#include "compat/call_stack.hpp"
#include "compat/gasnet/settings.hpp"
#include "compat/gasnet/state.hpp"

#pragma GCC visibility push(default)
extern "C" {
/// A client's own definition takes its place.
[[gnu::weak]] gasnett_backtrace_type_t gasnett_backtrace_user{};
/// GASNet's users clear it in the debugger.
volatile int gasnet_frozen = 0;
}
#pragma GCC visibility pop

namespace farside::gasnet {
namespace {

/// Read ahead, since a variable may have to come from node 0.
struct {
  bool backtrace = false;
  bool clients_backtrace = false;
  bool freeze = false;
} on_error;

constexpr std::array kCrashSignals{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
std::array<struct sigaction, NSIG> actions_before_debugging;

void read_error_settings() {
  on_error.backtrace = yes_or_no("GASNET_BACKTRACE", false);
  on_error.freeze = yes_or_no("GASNET_FREEZE_ON_ERROR", false);
  const char* clients = gasnett_backtrace_user.name;
  on_error.clients_backtrace =
      clients != nullptr &&
      strcasestr(gasnett_getenv_withdefault("GASNET_BACKTRACE_TYPE", ""), clients) != nullptr;
}

int own_node() { return state.job == nullptr ? 0 : state.job->rank(); }

/// A process backtraces and freezes for its first error only.
bool is_first_error() {
  static std::atomic_flag began;
  return !began.test_and_set();
}

struct {
  int signal = 0;
  std::array<void*, 64> addresses{};
  int depth = 0;
} crash;

void go_on_crashing(int number) {
  sigaction(number, &actions_before_debugging[number], nullptr);
  std::raise(number);
}

/// Looking up names takes the heap's lock, which a crash inside `free` still holds.
void on_stuck_backtrace(int /*alarm*/) {
  backtrace_symbols_fd(crash.addresses.data(), crash.depth, STDERR_FILENO);
  gasnett_freezeForDebuggerErr();
  std::signal(crash.signal, SIG_DFL);
  std::raise(crash.signal);
}

/// Not async-signal-safe, which is why it is installed only on request.
void on_crash(int number) {
  constexpr unsigned kBacktraceSeconds = 3;
  if (!is_first_error()) return go_on_crashing(number);
  crash.signal = number;
  crash.depth = backtrace(crash.addresses.data(), crash.addresses.size());
  std::signal(SIGALRM, on_stuck_backtrace);
  alarm(kBacktraceSeconds);
  gasnett_print_backtrace_ifenabled(STDERR_FILENO);
  alarm(0);
  gasnett_freezeForDebuggerErr();
  go_on_crashing(number);
}

/// So that the calling thread's stack overflow can be handled too.
void provide_signal_stack() {
  static std::array<std::byte, 1 << 20> room;
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || stack.ss_size >= room.size()) return;
  stack = {.ss_sp = room.data(), .ss_size = room.size()};
  sigaltstack(&stack, nullptr);
}

volatile int* frozen_flag = nullptr;

}  // namespace

void prepare_debugging() {
  read_error_settings();
  if (yes_or_no("GASNET_FREEZE", false))
    gasnett_freezeForDebuggerNow(&gasnet_frozen, "gasnet_frozen");
  if (!on_error.backtrace && !on_error.freeze) return;
  // Its first call loads a library.
  backtrace(crash.addresses.data(), 1);
  provide_signal_stack();
  struct sigaction action {};
  action.sa_handler = on_crash;
  action.sa_flags = SA_ONSTACK | SA_NODEFER;
  for (const int number : kCrashSignals)
    sigaction(number, &action, &actions_before_debugging[number]);
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

int (*gasnett_print_backtrace_ifenabled)(int) = [](int fd) {
  return on_error.backtrace ? gasnett_print_backtrace(fd) : 1;
};

void gasnett_backtrace_init(const char* /*program*/) { or_die(__func__, read_error_settings); }

int gasnett_print_backtrace(int fd) {
  if (on_error.clients_backtrace && gasnett_backtrace_user.fnp(fd) == 0) return 0;
  std::ostringstream text;
  int depth = 0;
  const std::vector<compat::Frame> stack = compat::call_stack();
  // The first frames are those that make the backtrace.
  std::span<const compat::Frame> frames = stack;
  while (frames.size() > 1 && frames[1].in_layer) frames = frames.subspan(1);
  for (const compat::Frame& frame : frames) {
    text << '[' << own_node() << "] #" << depth++ << ' ' << frame.function
         << (frame.line.empty() ? "" : " at ") << frame.line << '\n';
  }
  return dprintf(fd, "%s", text.str().c_str()) > 0 ? 0 : 1;
}

void gasnett_freezeForDebuggerNow(volatile int* flag, const char* flag_name) {
  *flag = 1;
  frozen_flag = flag;
  const auto earlier = std::signal(SIGCONT, [](int /*number*/) { *frozen_flag = 0; });
  // Without the heap, which may be what has failed.
  std::array<char, 512> line{};
  std::snprintf(line.data(), line.size(),
                "farside: node %d (%s, pid %d) is frozen for a debugger; set %s to 0 or send it "
                "SIGCONT to go on\n",
                own_node(), gasnett_gethostname(), getpid(), flag_name);
  std::ignore = write(STDERR_FILENO, line.data(), std::strlen(line.data()));
  while (*flag != 0) gasnett_nsleep(20'000'000);
  std::signal(SIGCONT, earlier);
}

void gasnett_freezeForDebuggerErr() {
  if (on_error.freeze) gasnett_freezeForDebuggerNow(&gasnet_frozen, "gasnet_frozen");
}

void gasnett_fatalerror(const char* format, ...) {
  std::array<char, 4096> text{};
  std::va_list list;
  va_start(list, format);
  std::vsnprintf(text.data(), text.size(), format, list);
  va_end(list);
  core::report("fatal error", core::make_error(ErrorCode::kMisuse, text.data()));
  if (is_first_error()) {
    gasnett_print_backtrace_ifenabled(STDERR_FILENO);
    gasnett_freezeForDebuggerErr();
  }
  std::abort();
}

void gasnett_killmyprocess(int exit_code) { _exit(exit_code); }

void farside_gasnet_check(int error, const char* call) {
  if (error != 0) gasnett_fatalerror("%s: %s", call, std::strerror(error));
}

char* farside_gasnet_location(const char* function, const char* file, int line) {
  return strdup(
      (std::ostringstream() << function << "() at " << file << ':' << line).str().c_str());
}
