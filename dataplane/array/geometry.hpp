#pragma once

#include <algorithm>
#include <farside/distribution.hpp>
#include <string>

namespace farside {

/// `(3, 4)`.
std::string describe(const Index& index);

/// Throws unless `patch` is a part of the array. `action` is for the message.
void check_patch(const Distribution& distribution, const Patch& patch, const char* action);
void check_index(const Distribution& distribution, const Index& index, const char* action);

/// The number of the block that has `position` in a dimension with these bounds.
inline std::int64_t block_at(const std::vector<std::int64_t>& bounds, std::int64_t position) {
  return std::upper_bound(bounds.begin(), bounds.end(), position) - bounds.begin() - 1;
}

/// Calls `visit(rank, block, overlap)` for each rank that owns some of a checked patch, ascending.
template <class Visit>
void for_each_owner(const Distribution& distribution, const Patch& patch, Visit visit) {
  if (patch.size() == 0) return;
  const std::size_t dimensions = patch.lower.size();
  Index first = patch.lower;
  for (std::size_t dimension = 0; dimension < dimensions; ++dimension) {
    first[dimension] = block_at(distribution.bounds(dimension), patch.lower[dimension]);
  }
  Patch block = patch;
  Patch overlap = patch;
  for (Index cell = first;;) {
    std::int64_t rank = 0;
    for (std::size_t dimension = 0; dimension < dimensions; ++dimension) {
      const std::vector<std::int64_t>& bounds = distribution.bounds(dimension);
      rank = rank * (std::ssize(bounds) - 1) + cell[dimension];
      block.lower[dimension] = bounds[cell[dimension]];
      block.upper[dimension] = bounds[cell[dimension] + 1];
      overlap.lower[dimension] = std::max(block.lower[dimension], patch.lower[dimension]);
      overlap.upper[dimension] = std::min(block.upper[dimension], patch.upper[dimension]);
    }
    if (overlap.size() != 0) visit(static_cast<int>(rank), block, overlap);

    // An odometer over the grid.
    std::size_t dimension = dimensions;
    while (block.upper[dimension - 1] >= patch.upper[dimension - 1]) {
      if (--dimension == 0) return;
      cell[dimension] = first[dimension];
    }
    ++cell[dimension - 1];
  }
}

}  // namespace farside
