// NAME[SLICES] of `farside get` and `put`, on an array and on a segment.

#include "cli/formats/slices.hpp"

#include "target.hpp"

namespace farside::fuzz {
namespace {

void slice_array(const std::string& slices) {
  v1::Exposure array;
  array.set_element_bytes(8);
  for (const std::int64_t extent : {7, 1, 1000}) array.add_shape(extent);
  const services::cli::Sliced sliced = services::cli::slice(array, slices);
  std::uint64_t bytes = array.element_bytes();
  for (int at = 0; at < array.shape_size(); ++at) {
    const v1::Range& range = sliced.region.ranges(at);
    bytes *= range.count();
    if (range.count() == 0) continue;
    for (const std::int64_t end :
         {range.start(), range.start() + (range.count() - 1) * range.step()}) {
      require(end >= 0 && end < array.shape(at), "a range is inside the array");
    }
  }
  require(bytes == sliced.bytes, "the size is that of the ranges");
}

void slice_segment(const std::string& slices) {
  constexpr std::uint64_t kBytes = 400;
  v1::Exposure segment;
  segment.set_element_bytes(4);
  segment.add_owners()->set_bytes(kBytes);
  const v1::ByteRange range = services::cli::slice(segment, slices).region.bytes();
  require(range.offset() <= kBytes && range.length() <= kBytes - range.offset(),
          "a range is inside the segment");
}

}  // namespace

std::vector<std::string> seeds() {
  return {"grid", "grid[::4, 0, 10:20]", "grid[..., -1:-900:-7,]", "segment[0, 5:-5]",
          "segment[0]"};
}

void try_input(std::string_view input) {
  const auto [name, slices] = services::cli::NamedSlices::parse(input);
  name.starts_with('s') ? slice_segment(slices) : slice_array(slices);
}

}  // namespace farside::fuzz
