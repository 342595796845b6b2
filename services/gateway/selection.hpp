#pragma once

#include <array>
#include <cstdint>
#include <farside/layout.hpp>
#include <farside/patch.hpp>
#include <optional>
#include <span>

namespace farside::services {

/// The indexes `start`, `start + step` and so on, of which there are `count`.
struct Axis {
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

/// Elements of an array that a client has chosen, in the order of its data. All are inside it.
struct Selection {
  std::array<Axis, kMaxArrayDimensions> axes;
  std::size_t dimensions = 1;
  std::uint64_t element_bytes = 1;

  [[nodiscard]] std::uint64_t bytes() const { return bytes_from(0); }
  /// What this dimension and those after it take, for one index of those before.
  [[nodiscard]] std::uint64_t bytes_from(std::size_t dimension) const;

  /// What a rank that holds a block of the array has of the selection, with all steps made upwards.
  struct Share {
    /// In bytes, from the start of the block and of the data.
    std::uint64_t remote_offset;
    std::uint64_t local_offset;
    Strided layout;
    std::uint64_t bytes;
  };
  [[nodiscard]] std::optional<Share> share_of(std::span<const std::int64_t> lower,
                                              std::span<const std::int64_t> upper) const;

  /// Turns data in the client's order into that of the shares, or back.
  void mirror(std::byte* data) const;
};

/// Cuts a selection into selections of at most `limit` bytes, whose data follow each other.
/// It cuts no element, and a row of bytes only between aligned numbers.
class Pieces {
 public:
  /// An element must fit the limit, and so must `kUntornBytes`.
  Pieces(const Selection& whole, std::uint64_t limit);

  [[nodiscard]] bool done() const { return done_; }
  Selection next();

 private:
  Selection whole_;
  /// A piece has one index of each dimension before this, and all of those after it.
  std::size_t cut_ = 0;
  std::int64_t indexes_per_piece_ = 1;
  std::array<std::int64_t, kMaxArrayDimensions> position_{};
  bool done_;
};

}  // namespace farside::services
