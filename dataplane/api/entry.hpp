#pragma once

#include <farside/core.hpp>

#include "base/clock.hpp"
#include "runtime/runtime.hpp"

// How a public call gets into the library.
namespace farside {

/// The process's runtime between `join` and `finish`, else null. A job that does not finish keeps
/// its runtime until the process ends, since the helper thread still needs it.
[[gnu::visibility("hidden")]] extern constinit Runtime* current_runtime;

[[noreturn]] void fail_no_job(const char* action);

/// The runtime, for a call that is allowed in a handler.
inline Runtime& runtime_for(const char* action) {
  if (current_runtime == nullptr) [[unlikely]]
    fail_no_job(action);
  return *current_runtime;
}

/// The runtime, for a call that may communicate or wait.
[[gnu::always_inline]] inline Runtime& enter(const char* action) {
  if (!detail::fast_path_open()) [[unlikely]]
    runtime_for(action).engine.check_may_call(action);
  return *current_runtime;
}

/// The same for a message that a typed handler may send too.
[[gnu::always_inline]] inline Runtime& enter_to_send(const char* action) {
  if (!detail::fast_path_open()) [[unlikely]]
    runtime_for(action).engine.check_handler_may_call(action);
  return *current_runtime;
}

/// The same for an operation on memory. A handler may wait for one, since no other rank's handlers
/// have a part in it.
[[gnu::always_inline]] inline Runtime& enter_to_access(const char* action) {
  if (!detail::fast_path_open() && runtime_for(action).engine.check_handler_may_call(action))
      [[unlikely]] {
    current_runtime->engine.note_handler_access();
  }
  return *current_runtime;
}

/// For `Wait::deadline_ns`.
inline std::uint64_t deadline_after(Timeout timeout) {
  constexpr double kCenturyNs = 3e18;
  const double span = std::min(timeout.count() * 1e9, kCenturyNs);
  return span > 0 ? monotonic_ns() + static_cast<std::uint64_t>(span) : 1;
}

/// `core::attempt` for a body that returns a `Request`.
template <class Body>
[[gnu::always_inline]] inline core::Started attempt_start(const Body& body) {
  try {
    return {body(), {}};
  } catch (const std::exception&) {
    return {{}, core::Status::of_current_exception()};
  }
}

}  // namespace farside
