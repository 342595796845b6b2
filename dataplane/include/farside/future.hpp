#pragma once

#include <cstddef>
#include <cstdint>
#include <farside/detail/function_ref.hpp>
#include <farside/detail/packing.hpp>
#include <optional>
#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)
namespace farside {

namespace detail {

/// Calls are numbered from 1.
inline constexpr std::uint32_t kNoCall = 0;

bool call_answered(std::uint32_t call);
/// Waits for the result, lends it to `read`, and forgets the call.
void take_result(std::uint32_t& call, FunctionRef<void(const std::byte*)> read);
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

  /// Whether the result is here. If it is not, makes progress and may run handlers.
  [[nodiscard]] bool ready() const { return detail::call_answered(call_); }

  /// Waits for the result and runs handlers meanwhile. It can be taken once.
  T get() {
    if constexpr (std::is_void_v<T>) {
      detail::take_result(call_, [](const std::byte* /*payload*/) {});
    } else {
      std::optional<T> result;
      detail::take_result(call_, [&result](const std::byte* payload) {
        std::size_t offset = 0;
        result.emplace(detail::Packing<T>::read(payload, offset));
      });
      return *std::move(result);
    }
  }

 private:
  std::uint32_t call_ = detail::kNoCall;
};

}  // namespace farside
#pragma GCC visibility pop
