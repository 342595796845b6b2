#pragma once

#include <gasnet.h>

#include <cstddef>
#include <cstdint>
#include <farside/farside.hpp>
#include <span>

#include <farside/core.hpp>

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

using core::Status, core::throw_error;

/// What the calls share. None of it is ever destroyed, since exit handlers may still make calls.
struct State {
  /// From `gasnet_init` on.
  const Job* job = nullptr;
  bool concurrent = false;

  /// From `gasnet_attach` on, one for each node.
  std::span<const core::Region> parts;
};

extern State state;

/// Throws `kStaleHandle`, for `GASNET_ERR_NOT_INIT`. `when` is what is wrong if `gasnet_init` has
/// been called.
[[noreturn]] void fail_out_of_turn(const char* when);
[[noreturn]] void fail_place(gasnet_node_t node, const void* address, std::size_t bytes);

inline const Job& attached_job() {
  if (state.parts.empty()) [[unlikely]]
    fail_out_of_turn("called before gasnet_attach");
  return *state.job;
}

/// Where `bytes` at `node`'s `address` are. Any address will do for no bytes.
inline core::Place place_of(gasnet_node_t node, const void* address, std::size_t bytes) {
  if (node >= state.parts.size()) [[unlikely]]
    fail_place(node, address, bytes);
  const core::Region& part = state.parts[node];
  if (part.holds(address, bytes)) [[likely]]
    return part.at(part.offset_of(address));
  if (bytes != 0) fail_place(node, address, bytes);
  return part.at(0);
}

inline std::span<const std::byte> bytes_at(const void* address, std::size_t bytes) {
  return {static_cast<const std::byte*>(address), bytes};
}

/// Both print the error, unless it is that the job has ended, in which case the process follows it.
[[nodiscard]] int code_for(const char* call, Status failure);
[[noreturn]] void die(const char* call, Status failure);

// These run the body of a call, which may throw or return a `Status`.

/// For a call that reports errors by its result.
template <class Body>
[[gnu::always_inline]] inline int or_code(const char* call, const Body& body) {
  const Status status = core::attempt(body);
  return status.ok() ? GASNET_OK : code_for(call, status);
}

/// For a call in which errors are fatal.
template <class Body>
[[gnu::always_inline]] inline void or_die(const char* call, const Body& body) {
  if (const Status status = core::attempt(body); !status.ok()) [[unlikely]]
    die(call, status);
}

/// The same for a body that returns the call's result.
template <class Body>
[[gnu::always_inline]] inline auto value_or_die(const char* call, const Body& body) {
  decltype(body()) value{};
  or_die(call, [&] { value = body(); });
  return value;
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
