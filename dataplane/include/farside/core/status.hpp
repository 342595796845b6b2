#pragma once

#include <cstdint>
#include <exception>
#include <farside/error.hpp>
#include <type_traits>

#pragma GCC visibility push(default)
namespace farside::core {

/// How a call has ended. A failure's `Error` is kept for the calling thread, until `or_throw` or
/// `take_error` takes it or that thread's next failure replaces it.
class [[nodiscard]] Status {
 public:
  /// Success.
  constexpr Status() = default;
  /// In a `catch` block. What is no `Error` has the code `kExhausted`.
  static Status of_current_exception() noexcept;

  [[nodiscard]] constexpr bool ok() const noexcept { return code_ == 0; }
  /// These two are for a failure.
  [[nodiscard]] constexpr ErrorCode code() const noexcept { return static_cast<ErrorCode>(code_); }
  [[nodiscard]] Error take_error() const { return take_error(code()); }

  void or_throw() const {
    if (!ok()) [[unlikely]]
      rethrow(code());
  }

 private:
  static Error take_error(ErrorCode code);
  [[noreturn, gnu::cold]] static void rethrow(ErrorCode code);

  std::uint8_t code_ = 0;
};

/// The status of any call of the C++ API: what `body` throws, or else what it returns, if that is
/// a `Status`.
template <class Body>
[[gnu::always_inline]] inline Status attempt(const Body& body) {
  try {
    if constexpr (std::is_same_v<decltype(body()), Status>) {
      return body();
    } else {
      body();
      return {};
    }
  } catch (const std::exception&) {
    return Status::of_current_exception();
  }
}

}  // namespace farside::core
#pragma GCC visibility pop
