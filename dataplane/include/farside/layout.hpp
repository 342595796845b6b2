#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

namespace farside {

inline constexpr std::size_t kMaxDimensions = 8;

/// One dimension of a strided transfer. All numbers count elements.
struct Dimension {
  std::uint64_t count;
  std::uint64_t remote_stride;
  std::uint64_t local_stride;
};

/// Up to `kMaxDimensions` dimensions, the outermost first. A 16 x 16 patch of a remote matrix with
/// rows of 512, to or from a dense buffer, is `Strided{{16, 512, 16}, {16, 1, 1}}`.
class Strided {
 public:
  explicit Strided(std::span<const Dimension> dimensions) noexcept : size_(dimensions.size()) {
    std::copy_n(dimensions.begin(), std::min(size_, kMaxDimensions), dimensions_.begin());
  }
  Strided(std::initializer_list<Dimension> dimensions) noexcept
      : Strided(std::span(dimensions.begin(), dimensions.size())) {}

  /// As given, even if that is too many.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  const Dimension& operator[](std::size_t index) const noexcept { return dimensions_[index]; }

 private:
  std::size_t size_;
  std::array<Dimension, kMaxDimensions> dimensions_;
};

/// One contiguous piece of a vector transfer. All numbers count elements, from the call's
/// `GlobalPtr` and from the start of its buffer.
struct Piece {
  std::uint64_t remote_offset = 0;
  std::uint64_t local_offset = 0;
  std::uint64_t count = 1;
};

/// The parameter that takes a `Strided`, or a span, array or vector of `Piece`s. An asynchronous
/// call copies the first, and borrows the second until its request completes.
class Layout {
 public:
  Layout(const Strided& strided) noexcept : strided_(&strided) {}
  template <std::convertible_to<std::span<const Piece>> Pieces>
  Layout(const Pieces& pieces) noexcept : pieces_(pieces) {}

  /// Null for a vector transfer.
  [[nodiscard]] const Strided* strided() const noexcept { return strided_; }
  [[nodiscard]] std::span<const Piece> pieces() const noexcept { return pieces_; }

 private:
  const Strided* strided_ = nullptr;
  std::span<const Piece> pieces_;
};

}  // namespace farside
