#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace farside {

/// One block of elements from each of a team's ranks, end to end in the order of the ranks.
template <class T>
struct Ragged {
  std::vector<T> elements;
  /// Where each rank's block begins, and then where the last ends. Empty at a rank that gets none.
  std::vector<std::uint64_t> offsets;

  [[nodiscard]] std::span<const T> operator[](int rank) const {
    const auto at = static_cast<std::size_t>(rank);
    return std::span(elements).subspan(offsets.at(at), offsets.at(at + 1) - offsets[at]);
  }
};

}  // namespace farside
