#pragma once

#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>

namespace farside::detail {

/// Numbered as `farside.v1.ElementType` is.
enum class ElementType : std::uint32_t {
  kOpaque = 1,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kBool,
};

struct Element {
  ElementType type = ElementType::kOpaque;
  std::uint32_t bytes = 1;
};

inline constexpr std::size_t kMaxElementBytes = 64 * 1024;
/// For the description of an exposed struct's fields. `numpy.load` takes a header of 10,000.
inline constexpr std::size_t kMaxDescrBytes = 8 * 1024;

template <class T>
constexpr Element element_of() {
  using enum ElementType;
  if constexpr (std::same_as<T, bool>) {
    return {kBool, sizeof(T)};
  } else if constexpr (std::integral<T> && sizeof(T) <= 8) {
    const auto narrowest = static_cast<std::uint32_t>(std::signed_integral<T> ? kInt8 : kUint8);
    return {static_cast<ElementType>(narrowest + std::countr_zero(sizeof(T))), sizeof(T)};
  } else {
    return {std::same_as<T, float>                  ? kFloat32
            : std::same_as<T, double>               ? kFloat64
            : std::same_as<T, std::complex<float>>  ? kComplex64
            : std::same_as<T, std::complex<double>> ? kComplex128
                                                    : kOpaque,
            sizeof(T)};
  }
}

}  // namespace farside::detail
