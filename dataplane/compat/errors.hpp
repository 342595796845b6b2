#pragma once

#include <exception>
#include <farside/error.hpp>
#include <sstream>
#include <string>

// What the faces share in reporting errors, none of which may reach a C caller as an exception.
namespace farside::compat {

/// An error of this process, worded as the library's are. `rank` is `Error::kNoRank` before `join`.
Error error_at(int rank, ErrorCode code, const std::string& message);

template <class... Parts>
std::string describe(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// `kExhausted` for what the standard library throws.
ErrorCode code_of(const std::exception& error);

/// Prints `farside: CALL: MESSAGE` after what the program has printed.
void report(const char* call, const std::exception& error);

/// Flushes the process's output and ends it, without running exit handlers.
[[noreturn]] void quit(int code);

}  // namespace farside::compat
