#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#pragma GCC visibility push(default)
namespace farside {

inline constexpr std::size_t kMaxArrayDimensions = 4;

/// A position in an array, or its shape: one number for each dimension, as in `{row, column}`.
class Index {
 public:
  Index() = default;
  template <std::integral... Numbers>
  requires(sizeof...(Numbers) >= 1 && sizeof...(Numbers) <= kMaxArrayDimensions)
      Index(Numbers... numbers)
  noexcept : numbers_{static_cast<std::int64_t>(numbers)...}, size_(sizeof...(Numbers)) {}
  /// Throws for more than `kMaxArrayDimensions`.
  explicit Index(std::span<const std::int64_t> numbers);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  std::int64_t operator[](std::size_t dimension) const noexcept { return numbers_[dimension]; }
  std::int64_t& operator[](std::size_t dimension) noexcept { return numbers_[dimension]; }

  bool operator==(const Index&) const = default;

 private:
  std::array<std::int64_t, kMaxArrayDimensions> numbers_{};
  std::size_t size_ = 0;
};

/// A rectangular part of an array: from `lower` up to, but without, `upper` in each dimension.
struct Patch {
  Index lower;
  Index upper;

  [[nodiscard]] std::int64_t extent(std::size_t dimension) const noexcept {
    return upper[dimension] - lower[dimension];
  }
  /// The number of its elements.
  [[nodiscard]] std::size_t size() const noexcept {
    std::size_t product = 1;
    for (std::size_t dimension = 0; dimension < lower.size(); ++dimension) {
      product *= static_cast<std::size_t>(std::max<std::int64_t>(extent(dimension), 0));
    }
    return product;
  }

  bool operator==(const Patch&) const = default;
};

}  // namespace farside
#pragma GCC visibility pop
