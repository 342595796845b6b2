#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace farside {

/// An element's type as the `descr` of a .npy header has it: `'<f2'`, or a list of fields such as
/// `[('x', '<f8'), ('ids', '<i4', (2,))]`.
struct NpyDescr {
  /// Reads all of `given`, or with `rest` the one that it begins with.
  /// Throws for anything else, and for objects and big-endian numbers.
  explicit NpyDescr(std::string_view given, std::string_view* rest = nullptr);

  /// With NumPy's spacing and quotes, so that two for one type are equal.
  std::string text;
  std::uint64_t bytes = 0;
};

}  // namespace farside
