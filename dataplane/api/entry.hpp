#pragma once

#include <farside/core.hpp>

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
