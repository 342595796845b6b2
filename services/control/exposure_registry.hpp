#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "farside/v1/bootstrap.pb.h"

namespace farside::services {

/// What the ranks of one job expose. It is a guide for gateways: the ranks themselves decide what
/// a guest may reach.
class ExposureRegistry {
 public:
  /// The part must have one owner and one port. Throws `Error` past the limit.
  void add(const v1::ExposedPart& part);
  void remove(const v1::PartId& part);
  void forget(int rank) { parts_.erase(rank); }

  /// Those of which all parts are here, by name.
  [[nodiscard]] std::vector<v1::Location> locate(const std::optional<std::string>& name) const;

 private:
  /// By rank, and then by handle.
  std::map<int, std::map<std::uint64_t, v1::ExposedPart>> parts_;
};

}  // namespace farside::services
