#pragma once

#include <utility>
#include <vector>

#include "compat/gasnet/state.hpp"

/// A handle is made by the first operation that is not complete at once, and is deleted by the call
/// that finds it complete. A thread's implicit operations and its access region are handles too.
struct farside_gasnet_handle : farside::core::RequestQueue<std::byte> {};  // NOLINT: a C name

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// With no destructor: operations that a thread leaves behind still need their buffers.
struct ThisThread {
  gasnet_handle_t puts;
  gasnet_handle_t gets;
  gasnet_handle_t region;
  bool in_region;

  gasnet_handle_t& for_puts() { return in_region ? region : puts; }
  gasnet_handle_t& for_gets() { return in_region ? region : gets; }
};
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThisThread this_thread{};

[[gnu::noinline]] inline Status add_request(gasnet_handle_t& handle, Request request,
                                            std::vector<std::byte>* borrowed) {
  if (handle == nullptr) handle = new farside_gasnet_handle;
  return borrowed == nullptr ? handle->add(request) : handle->add(request, std::move(*borrowed));
}

/// The handle takes over `borrowed` if the operation needs it.
inline Status add(gasnet_handle_t& handle, const core::Started& started,
                  std::vector<std::byte>* borrowed = nullptr) {
  if (started.request.was_immediate()) return started.status;
  return add_request(handle, started.request, borrowed);
}

inline bool test(gasnet_handle_t& handle) {
  bool complete = true;
  if (handle != nullptr) handle->test(complete).or_throw();
  if (complete) delete std::exchange(handle, nullptr);
  return complete;
}

inline void wait(gasnet_handle_t& handle) {
  if (handle == nullptr) return;
  handle->wait().or_throw();
  delete std::exchange(handle, nullptr);
}

/// The body of a call that starts operations and returns their handle.
template <class Start>
[[gnu::always_inline]] inline gasnet_handle_t with_handle(const char* call, const Start& start) {
  gasnet_handle_t handle = nullptr;
  or_die(call, [&] { return start(handle); });
  return handle;
}

/// The body of a `try` call. It polls, since a program may spin on it while others await replies.
template <class Test>
int readiness(const char* call, const Test& is_ready) {
  const auto poll_and_test = [&] {
    attached_job().poll();
    return is_ready();
  };
  return value_or_die(call, poll_and_test) ? GASNET_OK : GASNET_ERR_NOT_READY;
}

/// These call `test` on each handle, which makes those null that are complete.
template <class Handle>
bool test_all(std::span<Handle> handles) {
  bool all = true;
  for (Handle& handle : handles) all &= test(handle);
  return all;
}

template <class Handle>
bool test_some(std::span<Handle> handles) {
  bool valid = false;
  bool complete = false;
  for (Handle& handle : handles) {
    if (handle == nullptr) continue;
    valid = true;
    complete |= test(handle);
  }
  return complete || !valid;
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
