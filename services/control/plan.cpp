#include "control/plan.hpp"

#include "common/address.hpp"
#include "common/limits.hpp"

namespace farside::services {
namespace {

bool is_loopback(const std::string& address) { return Address{address}.is_loopback(); }

}  // namespace

std::string outer_address(const v1::Membership& membership) {
  for (const v1::Member& member : membership.members()) {
    // One that has been given the outer address knows the service by loopback.
    if (member.has_endpoint() && !is_loopback(member.endpoint().address()) &&
        !is_loopback(member.endpoint().control_address())) {
      return member.endpoint().control_address();
    }
  }
  return {};
}

v1::Endpoint reachable(v1::Endpoint endpoint, const std::string& outer_address) {
  if (!outer_address.empty() && is_loopback(endpoint.address())) {
    endpoint.set_address(outer_address);
  }
  return endpoint;
}

Plan::Plan(std::uint64_t attempt, const google::protobuf::Timestamp& start_time,
           std::span<const Host* const> hosts, bool survives) {
  for (const Host* host : hosts) {
    v1::Member& member = *membership_.add_members();
    member.set_host(membership_.members_size() - 1);
    *member.mutable_ranks() = to_ranges(host->sorted_ranks());
    member.set_name(host->name);
    member.set_agent_id(host->agent_id);
    if (host->endpoint) *member.mutable_endpoint() = *host->endpoint;
  }
  const std::string outer = outer_address(membership_);
  for (v1::Member& member : *membership_.mutable_members()) {
    *member.mutable_endpoint() = reachable(member.endpoint(), outer);
  }

  const auto& members = membership_.members();
  for (auto host = members.begin(); host != members.end();) {
    common_parts_.push_back(make_response([&](v1::AttachResponse& response) {
      v1::Started& part = *response.mutable_started();
      part.set_attempt(attempt);
      part.set_more(true);
      for (std::size_t bytes = 0; host != members.end() && bytes < kChunkBytes; ++host) {
        v1::HostLayout& layout = *part.add_hosts();
        *layout.mutable_ranks() = host->ranks();
        layout.set_name(host->name());
        bytes += layout.ByteSizeLong();
      }
    }));
  }
  if (survives) {
    common_parts_.push_back(make_response([&](v1::AttachResponse& response) {
      response.mutable_started()->set_more(true);
      *response.mutable_started()->mutable_membership() = membership_;
    }));
  }

  for (int index = 0; index < members.size(); ++index) {
    last_parts_[hosts[index]] = make_response([&](v1::AttachResponse& response) {
      v1::Started& part = *response.mutable_started();
      part.set_attempt(attempt);
      *part.mutable_start_time() = start_time;
      if (hosts.size() == 1) return;
      part.set_address(members[index].endpoint().address());
      *part.mutable_successor() = members[(index + 1) % members.size()].endpoint();
    });
  }
}

void Plan::send_to(const Host& host) const {
  for (const Response& part : common_parts_) host.stream->send(part);
  host.stream->send(last_parts_.at(&host));
}

}  // namespace farside::services
