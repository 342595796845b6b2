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
  void forget(int rank);
  /// Of the parts.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Those of which all parts are here, by name.
  [[nodiscard]] std::vector<v1::Location> locate(const std::optional<std::string>& name) const;

 private:
  /// By rank, and then by handle.
  std::map<int, std::map<std::uint64_t, v1::ExposedPart>> parts_;
  std::size_t bytes_ = 0;
};

}  // namespace farside::services
