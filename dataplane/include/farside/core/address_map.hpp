#pragma once

#include <algorithm>
#include <cstdint>
#include <farside/core/memory.hpp>
#include <farside/team.hpp>
#include <optional>
#include <set>
#include <vector>

// For interfaces that name another rank's memory by the address which it has in that rank.
namespace farside::core {

/// One rank's part of a segment.
struct Region : SegmentPart {
  std::uint64_t segment = 0;
  std::uint64_t team = 0;
  /// One of the job's.
  int rank = 0;

  [[nodiscard]] std::uint64_t offset_of(const void* at) const noexcept {
    return reinterpret_cast<std::uintptr_t>(at) - address;
  }
  /// False for no bytes at its end.
  [[nodiscard]] bool holds(const void* at, std::uint64_t count) const noexcept {
    return offset_of(at) < bytes && count <= bytes - offset_of(at);
  }
  [[nodiscard]] Place at(std::uint64_t offset) const noexcept { return {segment, offset, rank}; }
};

/// Collective. By the rank in `team`, which has allocated the segment.
inline std::vector<Region> regions_of(const Team& team, Segment<std::byte> segment) {
  std::vector<SegmentPart> parts(static_cast<std::size_t>(team.size()));
  detail::all_parts(segment.key(), parts);
  std::vector<Region> regions;
  regions.reserve(static_cast<std::size_t>(team.size()));
  for (int member = 0; member < team.size(); ++member) {
    regions.push_back({parts[member], segment.key(), team.key(), team.job_rank(member)});
  }
  return regions;
}

/// Finds the region behind a rank's address, among those of many segments. It is not thread-safe.
class AddressMap {
 public:
  explicit AddressMap(int job_size) : by_rank_(static_cast<std::size_t>(job_size)) {}

  void add(const std::vector<Region>& regions) {
    for (const Region& region : regions) {
      std::vector<Region>& sorted = by_rank_[region.rank];
      if (region.bytes != 0) sorted.insert(first_not_above(sorted, region.address), region);
    }
  }

  /// One segment of `team`, or all.
  void remove(const Team& team, std::optional<std::uint64_t> segment) {
    for (int member = 0; member < team.size(); ++member) {
      std::erase_if(by_rank_[team.job_rank(member)], [&](const Region& region) {
        return segment ? region.segment == *segment : region.team == team.key();
      });
    }
  }

  /// The segments of `team`, in an order that all its members agree on.
  [[nodiscard]] std::set<std::uint64_t> segments_of(const Team& team) const {
    std::set<std::uint64_t> segments;
    for (const std::vector<Region>& regions : by_rank_) {
      for (const Region& region : regions) {
        if (region.team == team.key()) segments.insert(region.segment);
      }
    }
    return segments;
  }

  /// Null unless one region of `rank` holds the bytes.
  [[nodiscard]] const Region* find(int rank, const void* address, std::uint64_t bytes) const {
    if (static_cast<std::size_t>(rank) >= by_rank_.size()) return nullptr;
    const std::vector<Region>& sorted = by_rank_[rank];
    const auto found = first_not_above(sorted, reinterpret_cast<std::uintptr_t>(address));
    return found != sorted.end() && found->holds(address, bytes) ? &*found : nullptr;
  }

 private:
  static std::vector<Region>::const_iterator first_not_above(const std::vector<Region>& sorted,
                                                             std::uintptr_t address) {
    return std::partition_point(sorted.begin(), sorted.end(), [address](const Region& region) {
      return region.address > address;
    });
  }

  /// Each by descending address.
  std::vector<std::vector<Region>> by_rank_;
};

}  // namespace farside::core
