#include "control/exposure_registry.hpp"

#include "base/failure.hpp"
#include "bootstrap/messages.hpp"

namespace farside::services {

void ExposureRegistry::add(const v1::ExposedPart& part) {
  const v1::Exposure& exposure = part.location().exposure();
  auto& of_rank = parts_[exposure.owners(0).rank()];
  if (of_rank.size() >= bootstrap::kMaxExposures && !of_rank.contains(exposure.handle())) {
    fail(ErrorCode::kTooLarge, "a rank exposes more than the limit of ", bootstrap::kMaxExposures,
         " things");
  }
  if (const auto old = of_rank.extract(exposure.handle())) bytes_ -= old.mapped().SpaceUsedLong();
  bytes_ += (of_rank[exposure.handle()] = part).SpaceUsedLong();
}

void ExposureRegistry::remove(const v1::PartId& part) {
  if (const auto old = parts_[part.rank()].extract(part.handle())) {
    bytes_ -= old.mapped().SpaceUsedLong();
  }
}

void ExposureRegistry::forget(int rank) {
  if (const auto old = parts_.extract(rank)) {
    for (const auto& [handle, part] : old.mapped()) bytes_ -= part.SpaceUsedLong();
  }
}

std::vector<v1::Location> ExposureRegistry::locate(const std::optional<std::string>& name) const {
  std::map<std::pair<std::string, std::uint64_t>, v1::ExposedPart> wholes;
  for (const auto& [rank, of_rank] : parts_) {
    for (const auto& [handle, part] : of_rank) {
      const v1::Exposure& exposure = part.location().exposure();
      if (name && exposure.name() != *name) continue;
      const auto [entry, is_first] = wholes.try_emplace({exposure.name(), handle}, part);
      if (is_first) continue;
      v1::Location& whole = *entry->second.mutable_location();
      *whole.mutable_exposure()->add_owners() = exposure.owners(0);
      *whole.add_ports() = part.location().ports(0);
    }
  }
  std::vector<v1::Location> locations;
  for (auto& [id, whole] : wholes) {
    if (whole.location().ports_size() != whole.members()) continue;
    locations.push_back(std::move(*whole.mutable_location()));
  }
  return locations;
}

}  // namespace farside::services
