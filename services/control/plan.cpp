#include "control/plan.hpp"

#include "base/text.hpp"
#include "bootstrap/messages.hpp"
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

NodeMap map_of(const v1::Membership& membership, int size) {
  std::vector<int> host_of_rank(size);
  for (const v1::Member& member : membership.members()) {
    for (const int rank : from_ranges(member.ranks(), size)) host_of_rank[rank] = member.host();
  }
  return {size, membership.members_size(), [&](int rank) { return host_of_rank[rank]; }};
}

Plan::Plan(std::uint64_t attempt, const google::protobuf::Timestamp& start_time,
           std::span<const Host* const> hosts, bool survives) {
  int size = 0;
  for (const Host* host : hosts) {
    v1::Member& member = *membership_.add_members();
    member.set_host(numbers_[host] = membership_.members_size() - 1);
    *member.mutable_ranks() = to_ranges(host->sorted_ranks());
    member.set_name(host->name);
    member.set_agent_id(host->agent_id);
    if (host->endpoint) *member.mutable_endpoint() = *host->endpoint;
    size += static_cast<int>(host->ranks.size());
  }
  const std::string outer = outer_address(membership_);
  for (v1::Member& member : *membership_.mutable_members()) {
    *member.mutable_endpoint() = reachable(member.endpoint(), outer);
  }

  last_part_.set_attempt(attempt);
  *last_part_.mutable_start_time() = start_time;
  std::string map = map_of(membership_, size).encode();
  for (; map.size() > kChunkBytes; map.erase(0, kChunkBytes)) {
    common_parts_.push_back(make_response([&](v1::AttachResponse& response) {
      response.mutable_started()->set_more(true);
      response.mutable_started()->set_host_map(map.substr(0, kChunkBytes));
    }));
  }
  last_part_.set_host_map(map);
  if (survives) {
    common_parts_.push_back(make_response([&](v1::AttachResponse& response) {
      response.mutable_started()->set_more(true);
      *response.mutable_started()->mutable_membership() = membership_;
    }));
  }
}

const v1::Member& Plan::ahead_of(const Host& host, int distance) const {
  const int count = membership_.members_size();
  return membership_.members((numbers_.at(&host) + distance + count) % count);
}

void Plan::send_to(const Host& host) const {
  const auto describe = [](const v1::Member& member) {
    return concat(name_ranks(from_ranges(member.ranks(), bootstrap::kMaxJobSize)), " (",
                  member.name(), ')');
  };
  for (const Response& part : common_parts_) host.stream->send(part);
  host.stream->send(make_response([&](v1::AttachResponse& response) {
    v1::Started& part = *response.mutable_started() = last_part_;
    if (membership_.members_size() == 1) return;
    part.set_address(ahead_of(host, 0).endpoint().address());
    *part.mutable_successor() = ahead_of(host, 1).endpoint();
    if (const v1::Endpoint& first = membership_.members(0).endpoint(); first.has_collector()) {
      *part.mutable_collector() = first;
    }
    part.set_successor_name(describe(ahead_of(host, 1)));
    part.set_predecessor_name(describe(ahead_of(host, -1)));
  }));
}

void Plan::send_shortcuts(const Host& host, const Exchanges::Result& result) const {
  host.stream->send(make_response([&](v1::AttachResponse& response) {
    v1::Gathered& part = *response.mutable_gathered();
    part.set_exchange(result.exchange);
    part.add_lengths(static_cast<std::uint32_t>(result.entries.front().size()));
    part.set_data(result.entries.front());
    for (int distance = 1; distance < membership_.members_size(); distance *= 2) {
      const v1::Member& member = ahead_of(host, distance);
      *part.add_shortcuts() = member.endpoint();
      v1::Entry& leader = *part.add_leaders();
      leader.set_rank(member.ranks(0).first());
      leader.set_data(result.entries[leader.rank()]);
    }
  }));
}

}  // namespace farside::services
