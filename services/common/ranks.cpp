#include "common/ranks.hpp"

#include <absl/strings/numbers.h>

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"
#include "common/names.hpp"

namespace farside::services {

RankRanges to_ranges(std::span<const int> sorted_ranks) {
  RankRanges ranges;
  v1::RankRange* open = nullptr;
  for (const int rank : sorted_ranks) {
    if (open == nullptr || open->last() + 1 != rank) {
      open = ranges.Add();
      open->set_first(rank);
    }
    open->set_last(rank);
  }
  return ranges;
}

std::vector<int> from_ranges(const RankRanges& ranges, int size) {
  std::vector<int> ranks;
  for (const v1::RankRange& range : ranges) {
    check_rank(range.first(), size);
    check_rank(range.last(), size);
    if (range.last() < range.first() || (!ranks.empty() && range.first() <= ranks.back())) {
      fail(ErrorCode::kInvalidArgument, "ranges of ranks must ascend and must not overlap");
    }
    for (int rank = range.first(); rank <= range.last(); ++rank) ranks.push_back(rank);
  }
  return ranks;
}

std::string name_ranks(std::span<const int> sorted_ranks) {
  constexpr std::size_t kLongest = 512;
  std::string list = format_ranges(sorted_ranks);
  if (list.size() > kLongest) {
    list = concat(list.substr(0, list.rfind(',', kLongest)), ",... (", sorted_ranks.size(),
                  " in all)");
  }
  return concat(sorted_ranks.size() == 1 ? "rank " : "ranks ", list);
}

v1::RankRange parse_rank_range(std::string_view text) {
  const std::size_t dash = text.find('-');
  int first = 0;
  int last = 0;
  if (!absl::SimpleAtoi(std::string(text.substr(0, dash)), &first) ||
      !absl::SimpleAtoi(std::string(text.substr(dash + 1)), &last) || last < first) {
    fail(ErrorCode::kInvalidArgument, "--ranks takes a rank, or a range such as 256-511, and not ",
         quote(text));
  }
  v1::RankRange range;
  range.set_first(first);
  range.set_last(last);
  return range;
}

std::string describe_barrier_timeout(std::string_view name, std::span<const int> missing) {
  return concat("control barrier ", quote(name), " timed out; missing: ", name_ranks(missing));
}

void check_rank(int rank, int size) {
  if (size < 1 || size > bootstrap::kMaxJobSize) {
    fail(ErrorCode::kOutOfRange, "the size is ", size, "; it must be from 1 to ",
         bootstrap::kMaxJobSize);
  }
  if (rank < 0 || rank >= size) {
    fail(ErrorCode::kOutOfRange, "rank ", rank, " is outside a job of size ", size);
  }
}

}  // namespace farside::services
