#pragma once

#include <cerrno>
#include <farside/error.hpp>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace farside {

/// Makes every later error of this process begin with `rank 2 (node7, pid 4411): `.
/// Call it before other threads exist.
void sign_errors_as(int rank);

/// An error that happened in this process, signed if it is a rank.
Error local_error(ErrorCode code, const std::string& message);

/// An error's message without this rank's signature, for the agent, which adds its own.
std::string_view without_signature(std::string_view message);

/// Throws a `local_error` whose message is the concatenated `parts`.
template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param): lets a fast path keep them in registers
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, Parts... parts) {
  throw local_error(code, concat(parts...));
}

/// Throws `cannot <action>: <errno's text>`, with the limit that applied where one ran out.
[[noreturn]] void fail_errno(std::string_view action, int number = errno);

/// An `Error`'s code, and `kExhausted` for what the standard library throws.
ErrorCode code_of(const std::exception& error) noexcept;

/// This machine's name.
std::string host_name();

}  // namespace farside
