#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <farside/accumulation.hpp>
#include <span>

namespace farside::detail {

enum class Verb : std::uint8_t { kPut, kGet, kAccumulate, kGetAccumulate };
enum class NumberType : std::uint8_t {
  kInt32,
  kInt64,
  kFloat,
  kDouble,
  kComplexFloat,
  kComplexDouble
};

template <Number T>
inline constexpr NumberType kNumberType =
    std::integral<T>         ? (sizeof(T) == 4 ? NumberType::kInt32 : NumberType::kInt64)
    : std::floating_point<T> ? (sizeof(T) == 4 ? NumberType::kFloat : NumberType::kDouble)
    : sizeof(T) == 8         ? NumberType::kComplexFloat
                             : NumberType::kComplexDouble;

/// What a transfer does to each element. It travels between hosts as it is.
struct Action {
  Verb verb = Verb::kPut;
  NumberType type = NumberType::kInt32;
  Combine combine = Combine::kSum;
  /// Not zero if `scale` is other than 1.
  std::uint8_t scaled = 0;
  std::uint32_t element_bytes = 0;
  std::array<std::byte, 16> scale{};
};

/// An action with its local buffers, each empty where the verb has no use for it.
struct Transfer {
  Action action;
  std::span<const std::byte> source;
  std::span<std::byte> result;
};

template <class T>
Transfer put_of(std::span<const T> from) noexcept {
  return {{.verb = Verb::kPut, .element_bytes = sizeof(T)}, std::as_bytes(from), {}};
}

template <class T>
Transfer get_of(std::span<T> to) noexcept {
  return {{.verb = Verb::kGet, .element_bytes = sizeof(T)}, {}, std::as_writable_bytes(to)};
}

template <Number T>
Transfer accumulate_of(std::span<const T> from, const Accumulation<T>& how) noexcept {
  Transfer transfer{{Verb::kAccumulate, kNumberType<T>, how.combine, how.scale != T{1}, sizeof(T)},
                    std::as_bytes(from),
                    {}};
  std::memcpy(transfer.action.scale.data(), &how.scale, sizeof(T));
  return transfer;
}

template <Number T>
Transfer get_accumulate_of(std::span<const T> from, std::span<T> earlier,
                           const Accumulation<T>& how) noexcept {
  Transfer transfer = accumulate_of(from, how);
  transfer.action.verb = Verb::kGetAccumulate;
  transfer.result = std::as_writable_bytes(earlier);
  return transfer;
}

}  // namespace farside::detail
