#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <farside/team.hpp>
#include <optional>
#include <set>
#include <vector>

namespace farside::armci {

/// One process's part of an allocation, where that process has it.
struct Region {
  std::uintptr_t address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t segment = 0;
  int process = 0;
  /// The process's rank in the team that allocated it.
  int member = 0;
  std::uint64_t team = 0;

  template <class T>
  [[nodiscard]] GlobalPtr<T> at(std::uint64_t offset) const {
    return Segment<std::byte>(segment).at(member, offset).as<T>();
  }

  [[nodiscard]] std::uint64_t offset_of(const void* at) const {
    return reinterpret_cast<std::uintptr_t>(at) - address;
  }
  [[nodiscard]] bool holds(const void* at, std::uint64_t count) const {
    return offset_of(at) < bytes && count <= bytes - offset_of(at);
  }
};

/// Finds the segment behind a process's address.
class Regions {
 public:
  explicit Regions(int processes) : by_process_(processes) {}

  void add(const Team& team, Segment<std::byte> segment) {
    for (int member = 0; member < team.size(); ++member) {
      const SegmentPart part = segment.part(member);
      if (part.bytes == 0) continue;
      const int process = team.job_rank(member);
      std::vector<Region>& sorted = by_process_[process];
      sorted.insert(first_not_above(sorted, part.address),
                    {part.address, part.bytes, segment.key(), process, member, team.key()});
    }
  }

  /// One segment of `team`, or all.
  void remove(const Team& team, std::optional<std::uint64_t> segment) {
    for (int member = 0; member < team.size(); ++member) {
      std::erase_if(by_process_[team.job_rank(member)], [&](const Region& region) {
        return segment ? region.segment == *segment : region.team == team.key();
      });
    }
  }

  /// The segments of `team`, in an order that all its members agree on.
  [[nodiscard]] std::set<std::uint64_t> segments_of(const Team& team) const {
    std::set<std::uint64_t> segments;
    for (const std::vector<Region>& regions : by_process_) {
      for (const Region& region : regions) {
        if (region.team == team.key()) segments.insert(region.segment);
      }
    }
    return segments;
  }

  /// Null unless all `bytes` at `address`, and at least one, are in one region of `process`.
  [[nodiscard]] const Region* find(int process, const void* address, std::uint64_t bytes) const {
    if (static_cast<std::size_t>(process) >= by_process_.size()) return nullptr;
    const std::vector<Region>& sorted = by_process_[process];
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
  std::vector<std::vector<Region>> by_process_;
};

}  // namespace farside::armci
