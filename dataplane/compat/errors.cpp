#include "compat/errors.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>

namespace farside::compat {

Error error_at(int rank, ErrorCode code, const std::string& message) {
  if (rank == Error::kNoRank) return {code, rank, message};
  utsname names{};
  uname(&names);
  return {code, rank,
          describe("rank ", rank, " (", names.nodename, ", pid ", getpid(), "): ", message)};
}

ErrorCode code_of(const std::exception& error) {
  const auto* own = dynamic_cast<const Error*>(&error);
  return own == nullptr ? ErrorCode::kExhausted : own->code();
}

void report(const char* call, const std::exception& error) {
  std::fflush(stdout);
  std::fprintf(stderr, "farside: %s: %s\n", call, error.what());
}

void quit(int code) {
  std::cout.flush();
  // On its own first: flushing all streams blocks behind a thread that waits to read one.
  std::fflush(stdout);
  std::fflush(nullptr);
  std::_Exit(code);
}

}  // namespace farside::compat
