#pragma once

#include <array>
#include <cstdint>
#include <farside/patch.hpp>
#include <vector>

#pragma GCC visibility push(default)
namespace farside {

enum class Blocks {
  kAutomatic,  ///< As near to cubes as the number of ranks allows.
  kRows,       ///< Only the first dimension is cut.
  kColumns,    ///< Only the last dimension is cut.
};

struct ArrayOptions {
  Blocks blocks = Blocks::kAutomatic;
  /// In place of `blocks`: for each dimension, the ascending indexes at which a new block begins,
  /// not counting 0. `{{10}, {}}` gives rank 0 the first ten rows and rank 1 the others.
  std::vector<std::vector<std::int64_t>> cuts;
};

/// Who owns what. An array is cut into a grid of blocks, which go to the ranks in row-major order;
/// ranks beyond the last block own nothing. Each rank stores its block densely, in row-major order.
class Distribution {
 public:
  /// Throws for a bad shape or bad cuts.
  Distribution(const Index& shape, const ArrayOptions& options, int ranks);

  [[nodiscard]] const Index& shape() const noexcept { return shape_; }
  /// The number of blocks in each dimension.
  [[nodiscard]] Index grid() const noexcept;
  [[nodiscard]] int owner_of(const Index& index) const;
  /// Empty for a rank that owns nothing.
  [[nodiscard]] Patch block_of(int rank) const;
  /// The ranks that own some of `patch`, ascending.
  [[nodiscard]] std::vector<int> owners_of(const Patch& patch) const;

  /// Where the blocks of a dimension begin, and then its extent.
  [[nodiscard]] const std::vector<std::int64_t>& bounds(std::size_t dimension) const noexcept {
    return bounds_[dimension];
  }

 private:
  Index shape_;
  int ranks_;
  std::array<std::vector<std::int64_t>, kMaxArrayDimensions> bounds_;
};

}  // namespace farside
#pragma GCC visibility pop
