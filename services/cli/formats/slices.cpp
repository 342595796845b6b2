#include "cli/formats/slices.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <optional>

#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services::cli {
namespace {

using Texts = std::vector<std::string>;

std::optional<std::int64_t> index_number(const std::string& text) {
  if (trim(text).empty()) return std::nullopt;
  std::int64_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || number == INT64_MIN) {
    fail(ErrorCode::kInvalidArgument, quote(text),
         " is no index; give integers, start:stop:step or ...");
  }
  return number;
}

/// One for each dimension.
Texts split_indexes(std::string_view slices, std::size_t dimensions) {
  Texts indexes = absl::StrSplit(std::string(slices), ',');
  for (std::string& index : indexes) index = std::string(trim(index));
  if (indexes.back().empty()) indexes.pop_back();
  auto rest = std::find(indexes.begin(), indexes.end(), "...");
  if (rest != indexes.end()) rest = indexes.erase(rest);
  if (indexes.size() > dimensions) {
    fail(ErrorCode::kInvalidArgument, "there are ", indexes.size(), " indexes for ", dimensions,
         " dimensions");
  }
  indexes.insert(rest, dimensions - indexes.size(), ":");
  return indexes;
}

/// Adds the dimension to `shape` unless the index is an integer.
v1::Range range_of(const std::string& index, std::int64_t extent,
                   std::vector<std::int64_t>& shape) {
  Texts parts = absl::StrSplit(index, absl::MaxSplits(':', 2));
  v1::Range range;
  if (parts.size() == 1) {
    const std::optional<std::int64_t> position = index_number(index);
    if (!position || *position < -extent || *position >= extent) {
      fail(ErrorCode::kInvalidArgument, "the index ", quote(index), " is outside a dimension of ",
           extent);
    }
    range.set_start(*position < 0 ? *position + extent : *position);
    range.set_count(1);
    return range;
  }
  parts.resize(3);
  const std::int64_t step = index_number(parts[2]).value_or(1);
  if (step == 0) fail(ErrorCode::kInvalidArgument, "a slice's step cannot be 0");
  const std::int64_t least = step > 0 ? 0 : -1;
  const std::int64_t most = least + extent;
  const auto bound = [&](const std::string& text, std::int64_t otherwise) {
    const std::optional<std::int64_t> given = index_number(text);
    return given ? std::clamp(*given < 0 ? *given + extent : *given, least, most) : otherwise;
  };
  const std::int64_t start = bound(parts[0], step > 0 ? least : most);
  const std::int64_t stop = bound(parts[1], step > 0 ? most : least);
  const std::int64_t distance = step > 0 ? stop - start : start - stop;
  range.set_start(std::max<std::int64_t>(start, 0));
  range.set_count(distance <= 0 ? 0 : (distance - 1) / std::abs(step) + 1);
  range.set_step(step);
  shape.push_back(range.count());
  return range;
}

void slice_segment(const v1::Exposure& exposure, std::string_view slices, Sliced& sliced) {
  const Texts indexes = split_indexes(slices, 2);
  const auto& owners = exposure.owners();
  const auto owner = std::find_if(owners.begin(), owners.end(), [&](const v1::Owner& each) {
    return concat(each.rank()) == indexes[0];
  });
  if (owner == owners.end()) {
    fail(ErrorCode::kInvalidArgument, quote(exposure.name()),
         " is a segment; give one of its ranks, as in NAME[RANK] or NAME[RANK, START:STOP]");
  }
  const std::uint64_t unit = exposure.element_bytes();
  const v1::Range range =
      range_of(indexes[1], static_cast<std::int64_t>(owner->bytes() / unit), sliced.shape);
  if (range.count() > 1 && range.step() != 1) {
    fail(ErrorCode::kInvalidArgument, "a segment's slice takes no step");
  }
  v1::ByteRange& bytes = *sliced.region.mutable_bytes();
  bytes.set_rank(owner->rank());
  bytes.set_offset(range.start() * unit);
  bytes.set_length(range.count() * unit);
}

}  // namespace

NamedSlices NamedSlices::parse(std::string_view text) {
  text = trim(text);
  const std::size_t bracket = text.ends_with(']') ? text.rfind('[') : std::string_view::npos;
  NamedSlices parsed{std::string(text.substr(0, bracket))};
  if (bracket != std::string_view::npos) {
    parsed.slices = text.substr(bracket + 1, text.size() - bracket - 2);
  }
  check_name("exposed", parsed.name);
  return parsed;
}

Sliced slice(const v1::Exposure& exposure, std::string_view slices) {
  Sliced sliced{.bytes = exposure.element_bytes()};
  sliced.region.set_name(exposure.name());
  sliced.region.set_handle(exposure.handle());
  if (exposure.shape().empty()) {
    slice_segment(exposure, slices, sliced);
  } else {
    const Texts indexes = split_indexes(slices, exposure.shape_size());
    for (int at = 0; at < exposure.shape_size(); ++at) {
      *sliced.region.add_ranges() = range_of(indexes[at], exposure.shape(at), sliced.shape);
    }
  }
  for (const std::int64_t extent : sliced.shape) sliced.bytes *= extent;
  return sliced;
}

}  // namespace farside::services::cli
