#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <farside/detail/function_ref.hpp>
#include <farside/detail/packing.hpp>
#include <functional>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <variant>

#pragma GCC visibility push(default)
namespace farside {

/// Any `std::chrono::duration` converts to it, its `max()` too.
using Timeout = std::chrono::duration<double>;

namespace detail {

/// Calls are numbered from 1.
inline constexpr std::uint32_t kNoCall = 0;

bool call_answered(std::uint32_t call);
/// The position of an answered call. It passes over `kNoCall`, and is empty after `timeout`.
std::optional<std::size_t> wait_for_any_call(std::span<const std::uint32_t> calls,
                                             std::optional<Timeout> timeout);
/// Waits for the result, lends it to `read`, and forgets the call.
void take_result(std::uint32_t& call, FunctionRef<void(std::span<const std::byte>)> read);
/// Takes the call over, and lends its result to `read` when that comes, as if to a raw handler.
/// If a loss ends the call, `read` is dropped.
void read_result_later(std::uint32_t call, std::function<void(std::span<const std::byte>)> read);
void abandon_call(std::uint32_t call) noexcept;

}  // namespace detail

/// The result of `Handler::call`. Dropping it does not wait: the result is discarded on arrival.
/// One thread at a time may use it.
template <class T>
class [[nodiscard]] Future {
 public:
  Future() = default;
  explicit Future(std::uint32_t call) noexcept : call_(call) {}
  Future(Future&& other) noexcept : call_(std::exchange(other.call_, detail::kNoCall)) {}
  Future& operator=(Future other) noexcept {
    std::swap(call_, other.call_);
    return *this;
  }
  ~Future() {
    if (call_ != detail::kNoCall) detail::abandon_call(call_);
  }

  /// False once the result has been taken.
  [[nodiscard]] bool valid() const noexcept { return call_ != detail::kNoCall; }

  /// Whether the result is here, or never will be since a rank is lost. If it is not, makes
  /// progress and may run handlers.
  [[nodiscard]] bool ready() const { return detail::call_answered(call_); }

  /// Waits for the result and runs handlers meanwhile. It can be taken once.
  T get() {
    if constexpr (std::is_void_v<T>) {
      detail::take_result(call_, [](std::span<const std::byte> /*payload*/) {});
    } else {
      std::optional<T> result;
      detail::take_result(call_, [&result](std::span<const std::byte> payload) {
        std::size_t offset = 0;
        result.emplace(detail::Packing<T>::read(payload, offset));
      });
      return *std::move(result);
    }
  }

  [[nodiscard]] std::uint32_t number() const noexcept { return call_; }
  /// Leaves the call to the caller.
  [[nodiscard]] std::uint32_t release() noexcept { return std::exchange(call_, detail::kNoCall); }

 private:
  std::uint32_t call_ = detail::kNoCall;
};

/// What a handler returns if it sometimes has the result, and sometimes forwards the call.
template <class T>
using Answer = std::variant<T, Future<T>>;

}  // namespace farside
#pragma GCC visibility pop
