#pragma once

#include <gasnet.h>

#include <cstddef>
#include <cstdint>
#include <farside/farside.hpp>
#include <span>

#include "compat/errors.hpp"

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// What the calls share. None of it is ever destroyed, since exit handlers may still make calls.
struct State {
  /// From `gasnet_init` on.
  const Job* job = nullptr;
  bool concurrent = false;

  /// From `gasnet_attach` on, which makes `parts` one for each node.
  Segment<std::byte> segment{0};
  std::span<const SegmentPart> parts;
};

extern State state;

inline int own_rank() { return state.job == nullptr ? Error::kNoRank : state.job->rank(); }

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, Parts... parts) {
  throw compat::error_at(own_rank(), code, compat::describe(parts...));
}

/// For `GASNET_ERR_NOT_INIT`. `when` is what is wrong if `gasnet_init` has been called.
[[noreturn]] void fail_out_of_turn(const char* when);
[[noreturn]] void fail_place(gasnet_node_t node, const void* address, std::size_t bytes);

inline const Job& attached_job() {
  if (state.parts.empty()) [[unlikely]]
    fail_out_of_turn("called before gasnet_attach");
  return *state.job;
}

/// Where `bytes` at `node`'s `address` are. Any address will do for no bytes.
inline GlobalPtr<std::byte> place_of(gasnet_node_t node, const void* address, std::size_t bytes) {
  if (node >= state.parts.size()) [[unlikely]]
    fail_place(node, address, bytes);
  const SegmentPart& part = state.parts[node];
  std::uint64_t offset = reinterpret_cast<std::uintptr_t>(address) - part.address;
  if (offset >= part.bytes || bytes > part.bytes - offset) [[unlikely]] {
    if (bytes != 0) fail_place(node, address, bytes);
    offset = 0;
  }
  return state.segment.at(static_cast<int>(node), offset);
}

inline std::span<const std::byte> bytes_at(const void* address, std::size_t bytes) {
  return {static_cast<const std::byte*>(address), bytes};
}

/// Both print the error, unless it is that the job has ended, in which case the process follows it.
[[nodiscard]] int code_for(const char* call, const std::exception& error);
[[noreturn]] void die(const char* call, const std::exception& error);

/// The body of a call that reports errors by its result.
template <class Body>
[[gnu::always_inline]] inline int or_code(const char* call, const Body& body) {
  try {
    body();
    return GASNET_OK;
  } catch (const std::exception& error) {
    return code_for(call, error);
  }
}

/// The body of a call in which errors are fatal.
template <class Body>
[[gnu::always_inline]] inline auto or_die(const char* call, const Body& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    die(call, error);
  }
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
