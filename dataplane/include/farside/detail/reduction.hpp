#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <farside/detail/element_type.hpp>
#include <farside/detail/transfer.hpp>
#include <farside/reductions.hpp>
#include <optional>

namespace farside::detail {

inline constexpr std::size_t kMaxReducedElementBytes = 64 * 1024;

/// An operation on elements of one type, as the library sees it.
struct Reduction {
  /// `left[i] = operation(left[i], right[i])` for `bytes` of elements, at any alignment.
  void (*combine)(const void* operation, std::byte* left, const std::byte* right,
                  std::size_t bytes);
  const void* operation;
  std::uint32_t element_bytes;
  Operator built_in;
  /// Set for the types that the library has vector kernels for.
  std::optional<NumberType> number;
  ElementType type = ElementType::kOpaque;
};

template <class T>
T load_element(const std::byte* from) noexcept {
  std::array<std::byte, sizeof(T)> bytes;
  std::memcpy(bytes.data(), from, sizeof(T));
  return std::bit_cast<T>(bytes);
}

template <class T, class Operation>
Reduction reduction_of(const Operation& operation) noexcept {
  static_assert(sizeof(T) <= kMaxReducedElementBytes, "an element may take up to 64 KiB");
  const auto combine = [](const void* erased, std::byte* left, const std::byte* right,
                          std::size_t bytes) {
    for (std::size_t at = 0; at != bytes; at += sizeof(T)) {
      const T result = (*static_cast<const Operation*>(erased))(load_element<T>(left + at),
                                                                load_element<T>(right + at));
      std::memcpy(left + at, &result, sizeof(T));
    }
  };
  Reduction reduction{combine,          &operation,   sizeof(T),
                      Operator::kUsers, std::nullopt, element_of<T>().type};
  if constexpr (requires { Operation::kOperator; }) reduction.built_in = Operation::kOperator;
  if constexpr (Number<T>) reduction.number = kNumberType<T>;
  return reduction;
}

}  // namespace farside::detail
