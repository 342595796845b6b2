#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "control/roster.hpp"

namespace farside::services {

/// The address at which other machines reach the control service's own, if any do.
std::string outer_address(const v1::Membership& membership);
/// `endpoint` with that address in place of loopback.
v1::Endpoint reachable(v1::Endpoint endpoint, const std::string& outer_address);

/// What the hosts of a job are told when it starts: where every rank runs, and to each host its
/// place in the ring.
class Plan {
 public:
  /// `hosts` are in the order of their lowest ranks.
  Plan(std::uint64_t attempt, const google::protobuf::Timestamp& start_time,
       std::span<const Host* const> hosts, bool survives);

  /// The hosts that the job begins with.
  [[nodiscard]] const v1::Membership& membership() const { return membership_; }

  void send_to(const Host& host) const;

 private:
  v1::Membership membership_;
  std::vector<Response> common_parts_;
  std::unordered_map<const Host*, Response> last_parts_;
};

}  // namespace farside::services
