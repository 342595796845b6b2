#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "control/exchanges.hpp"
#include "control/roster.hpp"
#include "topology/node_map.hpp"

namespace farside::services {

/// The address at which other machines reach the control service's own, if any do.
std::string outer_address(const v1::Membership& membership);
/// `endpoint` with that address in place of loopback.
v1::Endpoint reachable(v1::Endpoint endpoint, const std::string& outer_address);

NodeMap map_of(const v1::Membership& membership, int size);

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
  /// The result of an exchange whose entries are fetched on need.
  void send_shortcuts(const Host& host, const Exchanges::Result& result) const;

 private:
  [[nodiscard]] const v1::Member& ahead_of(const Host& host, int distance) const;

  v1::Membership membership_;
  std::vector<Response> common_parts_;
  v1::Started last_part_;
  std::unordered_map<const Host*, int> numbers_;
};

}  // namespace farside::services
