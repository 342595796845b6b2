#pragma once

#include <farside/error.hpp>
#include <sstream>
#include <string>

// For an interface's own errors, so that they read as the library's do.
#pragma GCC visibility push(default)
namespace farside::core {

/// Once this process is a rank, the message begins with `rank 2 (node7, pid 4411): `.
Error make_error(ErrorCode code, const std::string& message);

/// The same with `parts` as a stream prints them.
template <class... Parts>
Error error_of(ErrorCode code, const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return make_error(code, text.str());
}

template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param): lets a fast path keep them in registers
[[noreturn, gnu::cold, gnu::noinline]] void throw_error(ErrorCode code, Parts... parts) {
  throw error_of(code, parts...);
}

/// Prints `farside: CALL: MESSAGE` after what the program has printed.
void report(const char* call, const Error& error);

/// Flushes the process's output and ends it, without running exit handlers.
[[noreturn]] void quit(int code);

}  // namespace farside::core
#pragma GCC visibility pop
