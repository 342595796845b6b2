#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "control/roster.hpp"

namespace farside::services {

/// What the hosts of a job are told when it starts: where every rank runs, and to each host its
/// place in the ring.
class Plan {
 public:
  /// `hosts` are in the order of their lowest ranks.
  Plan(std::uint64_t attempt, const google::protobuf::Timestamp& start_time,
       std::span<const Host* const> hosts);

  void send_to(const Host& host) const;

 private:
  std::vector<Response> common_parts_;
  std::unordered_map<const Host*, Response> last_parts_;
};

}  // namespace farside::services
