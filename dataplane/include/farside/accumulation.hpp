#pragma once

#include <complex>
#include <concepts>
#include <cstdint>

namespace farside {

/// What can be accumulated: signed integers of 32 and 64 bits, and real and complex floats.
template <class T>
concept Number = (std::signed_integral<T> && (sizeof(T) == 4 || sizeof(T) == 8)) ||
                 std::same_as<T, float> || std::same_as<T, double> ||
                 std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// What becomes of an element `x` of the target, given the source's `y`.
enum class Combine : std::uint8_t {
  kSum,      ///< `x + scale * y`. Integers wrap around.
  kMin,      ///< `y < x ? y : x`; not for complex numbers.
  kMax,      ///< `y > x ? y : x`; not for complex numbers.
  kReplace,  ///< `y`: a put that is atomic against accumulates.
};

template <class T>
struct Accumulation {
  Combine combine = Combine::kSum;
  /// Only `Combine::kSum` takes another than 1.
  T scale = 1;
};

}  // namespace farside
