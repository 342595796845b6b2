#pragma once

#include <farside.h>

#include <bit>
#include <farside/core.hpp>
#include <span>

#include "base/failure.hpp"

struct farside_array {
  farside::detail::ArrayHandle handle;
  farside::core::Element element;
};

// How the calls of farside.h take their arguments, and give their statuses.
namespace farside::c {

/// Keeps the failure's message for `farside_error_message`.
farside_status note_failure(core::Status status) noexcept;

/// This thread's last failure, if it has had one.
const std::optional<Error>& last_failure() noexcept;

template <class Body>
[[gnu::always_inline]] inline farside_status status_of(const Body& body) {
  const core::Status status = core::attempt(body);
  return status.ok() ? FARSIDE_OK : note_failure(status);
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorCode::kInvalidArgument, '`', name, "` is NULL");
  return *pointer;
}

template <class T>
std::span<T> span_of(T* first, std::uint64_t count, const char* name) {
  if (count > PTRDIFF_MAX / sizeof(T)) {
    fail(ErrorCode::kOutOfRange, '`', name, "` has a size that is negative or overflows");
  }
  return {count == 0 ? first : &required(first, name), count};
}
inline std::span<const std::byte> source(const void* from, std::uint64_t bytes) {
  return span_of(static_cast<const std::byte*>(from), bytes, "from");
}
inline std::span<std::byte> destination(void* to, std::uint64_t bytes) {
  return span_of(static_cast<std::byte*>(to), bytes, "to");
}

/// Throws unless `number` is one of the constants from `least` to `most`.
template <class Enum>
Enum one_of(std::int32_t number, std::int32_t least, std::int32_t most, const char* name) {
  if (number < least || number > most) {
    fail(ErrorCode::kInvalidArgument, "this call takes no `", name, "` with the number ", number);
  }
  return static_cast<Enum>(number);
}

core::Element element_of(farside_type type);
Team team_of(farside_team team);

inline core::Completion completion_for(const farside_request* request) noexcept {
  return request == nullptr ? core::Completion::kBlocking : core::Completion::kRequest;
}

inline core::Status hand_over(const core::Started& started, farside_request* request) noexcept {
  if (request != nullptr) *request = std::bit_cast<farside_request>(started.request);
  return started.status;
}

}  // namespace farside::c
