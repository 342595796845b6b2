#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "farside/v1/gateway.pb.h"

// `NAME[SLICES]`, as NumPy reads it: integers, `start:stop:step` and `...`. These throw `Error`.
namespace farside::services::cli {

struct NamedSlices {
  std::string name;
  std::string slices;

  static NamedSlices parse(std::string_view text);
};

struct Sliced {
  /// Without its job.
  v1::Region region;
  /// Without the dimensions that an integer has chosen from.
  std::vector<std::int64_t> shape;
  std::uint64_t bytes = 0;
};

/// A segment's first index is a rank, and its second counts elements, in steps of 1.
Sliced slice(const v1::Exposure& exposure, std::string_view slices);

}  // namespace farside::services::cli
