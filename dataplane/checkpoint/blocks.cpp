#include "checkpoint/blocks.hpp"

#include <algorithm>

#include "array/geometry.hpp"
#include "base/element_name.hpp"
#include "base/failure.hpp"

namespace farside::checkpoint {
namespace {

Extents extents_of(const Index& index) {
  Extents numbers{};
  for (std::size_t at = 0; at < index.size(); ++at) numbers[at] = index[at];
  return numbers;
}

std::string describe_item(const Item& item) {
  return concat("shape ", describe(item.index(item.shape)), " of ", element_name(item.element));
}

}  // namespace

Argument::Argument(const Checkpointed& given, const Team& team, const char* action)
    : item{given.element, 1}, segment(given.key), distribution(given.distribution) {
  if (Object(segment).team().key() != team.key()) {
    fail(ErrorCode::kInvalidArgument, action, " takes arrays and segments of one team");
  }
  if (distribution) {
    item.dimensions = distribution->shape().size();
    item.shape = extents_of(distribution->shape());
    return;
  }
  bounds.push_back(0);
  std::vector<SegmentPart> parts(team.size());
  detail::all_parts(segment.key(), parts);
  for (const SegmentPart& part : parts) {
    const std::uint64_t bytes = part.bytes;
    if (bytes % item.element.bytes != 0) {
      fail(ErrorCode::kInvalidArgument, action, " is given a segment with a part of ", bytes,
           " bytes, which is no number of ", element_name(item.element));
    }
    bounds.push_back(bounds.back() + static_cast<std::int64_t>(bytes / item.element.bytes));
  }
  item.shape = {bounds.back()};
}

Block Argument::block_of(int member) const {
  if (!distribution) return {{bounds[member]}, {bounds[member + 1]}};
  const Patch patch = distribution->block_of(member);
  return {extents_of(patch.lower), extents_of(patch.upper)};
}

void check_fit(std::span<const Argument> arguments, std::span<const Item> saved) {
  if (arguments.size() != saved.size()) {
    fail(ErrorCode::kMismatch, "restore is given ", arguments.size(),
         " arrays or segments, and the checkpoint has ", saved.size());
  }
  for (std::size_t at = 0; at < saved.size(); ++at) {
    const Item& given = arguments[at].item;
    if (given.whole() != saved[at].whole() || given.element.type != saved[at].element.type ||
        given.element.bytes != saved[at].element.bytes) {
      fail(ErrorCode::kMismatch, "restore is given the ", describe_item(given), " in place ", at,
           ", where the checkpoint has the ", describe_item(saved[at]));
    }
  }
}

CheckpointContents contents_of(std::uint64_t label, std::span<const Item> items) {
  CheckpointContents contents{label, {}};
  for (const Item& item : items) contents.shapes.push_back(item.index(item.shape));
  return contents;
}

Patch overlap_of(const Patch& one, const Patch& other) {
  Patch both = one;
  for (std::size_t at = 0; at < one.lower.size(); ++at) {
    both.lower[at] = std::max(one.lower[at], other.lower[at]);
    both.upper[at] = std::min(one.upper[at], other.upper[at]);
  }
  return both;
}

std::uint64_t position_in(const Patch& patch, const Index& index) {
  std::uint64_t position = 0;
  for (std::size_t at = 0; at < index.size(); ++at) {
    position = position * patch.extent(at) + (index[at] - patch.lower[at]);
  }
  return position;
}

void for_each_run(const Patch& part, const Patch& one, const Patch& other,
                  const std::function<void(const Index&, std::uint64_t)>& visit) {
  if (part.size() == 0) return;
  // The dimensions from this one on make up a run.
  std::size_t inner = part.lower.size() - 1;
  std::uint64_t count = part.extent(inner);
  while (inner != 0 && part.extent(inner) == one.extent(inner) &&
         part.extent(inner) == other.extent(inner)) {
    count *= part.extent(--inner);
  }
  for (Index first = part.lower;;) {
    visit(first, count);
    std::size_t at = inner;
    for (; at != 0 && ++first[at - 1] == part.upper[at - 1]; --at)
      first[at - 1] = part.lower[at - 1];
    if (at == 0) return;
  }
}

void together(const Team& team, const std::function<void()>& work) {
  struct Report {
    ErrorCode code;
    std::array<char, 1020> text;
  } report{};
  try {
    work();
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const Error*>(&error);
    if (own != nullptr && (own->is_recoverable() || own->code() == ErrorCode::kJobFailed)) throw;
    report.code = code_of(error);
    std::string_view(error.what()).copy(report.text.data(), report.text.size() - 1);
  }
  const int first = team.all_reduce(report.code == ErrorCode{} ? team.size() : team.rank(), Min());
  if (first == team.size()) return;
  team.broadcast(std::span(&report, 1), first);
  throw Error(report.code, team.job_rank(first), report.text.data());
}

}  // namespace farside::checkpoint
