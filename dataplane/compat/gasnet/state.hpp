#pragma once

#include <gasnet.h>

#include <atomic>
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
  /// From `gasnet_init` or `gex_Client_Init` on.
  const Job* job = nullptr;
  bool concurrent = false;
  std::atomic<bool> verbose_errors = true;

  /// The segments of the primordial endpoints, one for each node. It is set once communication may
  /// begin: by `gasnet_attach`, or by `gex_Client_Init`.
  std::span<const core::Region> parts;
};

extern State state;

/// Throws `kStaleHandle`, for `GASNET_ERR_NOT_INIT`. `when` is what is wrong if `gasnet_init` has
/// been called.
[[noreturn]] void fail_out_of_turn(const char* when);
[[noreturn]] void fail_node(gasnet_node_t node);
[[noreturn]] void fail_place(const core::Region& part, const void* address, std::size_t bytes);

inline const Job& joined_job() {
  if (state.job == nullptr) [[unlikely]]
    fail_out_of_turn("");
  return *state.job;
}

inline const Job& attached_job() {
  if (state.parts.empty()) [[unlikely]]
    fail_out_of_turn("called before gasnet_attach");
  return *state.job;
}

inline const core::Region& part_of(gasnet_node_t node) {
  if (node >= state.parts.size()) [[unlikely]]
    fail_node(node);
  return state.parts[node];
}

/// Where `bytes` at the owner's `address` are. Any address will do for no bytes.
inline core::Place place_of(const core::Region& part, const void* address, std::size_t bytes) {
  if (part.holds(address, bytes)) [[likely]]
    return part.at(part.offset_of(address));
  if (bytes != 0) fail_place(part, address, bytes);
  return part.at(0);
}

/// `*pointer`, for an argument that `what` names.
template <class Object>
Object& given(Object* pointer, const char* what) {
  if (pointer == nullptr) [[unlikely]]
    throw_error(ErrorCode::kInvalidArgument, what, " is null");
  return *pointer;
}

template <class Entry>
std::span<Entry> table_of(Entry* entries, int count) {
  if (count < 0 || (count > 0 && entries == nullptr)) {
    throw_error(ErrorCode::kInvalidArgument, "the table is null or has a negative size");
  }
  return {entries, static_cast<std::size_t>(count)};
}

/// For an output that the caller may do without.
template <class Output, class Value>
void store_unless_null(Output* output, Value value) {
  if (output != nullptr) *output = value;
}

/// For the flags of a call that has none.
inline void check_no_flags(gex_Flags_t flags) {
  if (flags != 0) [[unlikely]]
    throw_error(ErrorCode::kInvalidArgument, "the flags are ", flags, "; they must be 0");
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
