// Backtraces, freezing for a debugger, and fatal errors.

#include "compat/gasnet/debugging.hpp"

#include <strings.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdarg>
#include <sstream>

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
      strcasestr(setting("GASNET_BACKTRACE_TYPE").c_str(), clients) != nullptr;
}

int own_node() { return state.job == nullptr ? 0 : state.job->rank(); }

/// A process backtraces and freezes for its first error only.
void debug_error() {
  static std::atomic_flag began;
  if (began.test_and_set()) return;
  gasnett_print_backtrace_ifenabled(STDERR_FILENO);
  gasnett_freezeForDebuggerErr();
}

/// Not async-signal-safe, which is why it is installed only on request.
void on_crash(int number) {
  debug_error();
  sigaction(number, &actions_before_debugging[number], nullptr);
  std::raise(number);
}

volatile int* frozen_flag = nullptr;

}  // namespace

void prepare_debugging() {
  read_error_settings();
  if (yes_or_no("GASNET_FREEZE", false))
    gasnett_freezeForDebuggerNow(&gasnet_frozen, "gasnet_frozen");
  if (!on_error.backtrace && !on_error.freeze) return;
  struct sigaction action {};
  action.sa_handler = on_crash;
  action.sa_flags = SA_ONSTACK;
  for (const int number : kCrashSignals)
    sigaction(number, &action, &actions_before_debugging[number]);
}

std::string describe_waiting_call() {
  const std::vector<compat::Frame> stack = compat::call_stack();
  const std::span<const compat::Frame> frames = compat::from_entry_point(stack);
  if (frames.empty()) return {};
  const std::string& entry = frames[0].function;
  // The header's macros and inline functions call these.
  const std::string call = entry == "farside_gasnet_step_wait"           ? "GASNET_BLOCKUNTIL"
                           : entry.starts_with("farside_gasnet_request") ? "gasnet_AMRequest"
                           : entry == "farside_gasnet_init"              ? "gasnet_init"
                                                                         : entry;
  return compat::describe_call(call, frames.subspan(1));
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
  for (const compat::Frame& frame : compat::call_stack()) {
    text << '[' << own_node() << "] #" << depth++ << ' ' << frame.function
         << (frame.line.empty() ? "" : " at ") << frame.line << '\n';
  }
  return dprintf(fd, "%s", text.str().c_str()) > 0 ? 0 : 1;
}

void gasnett_freezeForDebuggerNow(volatile int* flag, const char* flag_name) {
  *flag = 1;
  frozen_flag = flag;
  const auto earlier = std::signal(SIGCONT, [](int /*number*/) { *frozen_flag = 0; });
  dprintf(
      STDERR_FILENO,
      "farside: node %d (%s, pid %d) is frozen for a debugger; set %s to 0 or send it SIGCONT to "
      "go on\n",
      own_node(), gasnett_gethostname(), getpid(), flag_name);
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
  debug_error();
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
