#include "compat/armci/spare_segments.hpp"

#include <algorithm>

namespace farside::armci {

SpareSegments::Regions SpareSegments::take(std::span<const std::uint64_t> sizes) {
  const auto fits = [](std::uint64_t size, const core::Region& part) { return size <= part.bytes; };
  auto best = spares_.end();
  for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
    if ((best == spares_.end() || spare->largest_part <= best->largest_part) &&
        std::equal(sizes.begin(), sizes.end(), spare->regions.begin(), fits)) {
      best = spare;
    }
  }
  if (best == spares_.end()) return {};
  Regions regions = std::move(best->regions);
  total_bytes_ -= best->largest_part;
  spares_.erase(best);
  for (std::size_t member = 0; member < sizes.size(); ++member) {
    regions[member].bytes = sizes[member];
    if (sizes[member] == 0) regions[member].address = 0;
  }
  return regions;
}

void SpareSegments::give(const Team& team, Segment<std::byte> segment) {
  if (team.size() > kMaxMembers) return team.free(segment);
  Spare spare{core::regions_of(team, segment), 0};
  for (const core::Region& part : spare.regions) {
    spare.largest_part = std::max<std::uint64_t>(spare.largest_part, part.bytes);
  }
  if (spare.largest_part > kMaxPartBytes) return team.free(segment);
  std::ranges::fill(segment.local(), std::byte{0});
  total_bytes_ += spare.largest_part;
  spares_.push_back(std::move(spare));
  while (spares_.size() > kMaxCount || total_bytes_ > kMaxTotalBytes) free_oldest(team);
}

void SpareSegments::free_all(const Team& team) {
  while (!empty()) free_oldest(team);
}

void SpareSegments::free_oldest(const Team& team) {
  team.free(Segment<std::byte>(spares_.front().regions.front().segment));
  total_bytes_ -= spares_.front().largest_part;
  spares_.pop_front();
}

}  // namespace farside::armci
