#include "control/plan.hpp"

#include "common/address.hpp"
#include "common/limits.hpp"

namespace farside::services {
namespace {

bool is_loopback(const std::string& address) { return Address{address}.is_loopback(); }

/// The address at which other machines reach the control service's own, if any do.
std::string outer_address(std::span<const Host* const> hosts) {
  for (const Host* host : hosts) {
    if (host->endpoint && !is_loopback(host->endpoint->address())) {
      return host->endpoint->control_address();
    }
  }
  return {};
}

}  // namespace

Plan::Plan(std::uint64_t attempt, const google::protobuf::Timestamp& start_time,
           std::span<const Host* const> hosts) {
  for (auto host = hosts.begin(); host != hosts.end();) {
    common_parts_.push_back(make_response([&](v1::AttachResponse& response) {
      v1::Started& part = *response.mutable_started();
      part.set_attempt(attempt);
      part.set_more(true);
      for (std::size_t bytes = 0; host != hosts.end() && bytes < kChunkBytes; ++host) {
        v1::HostLayout& layout = *part.add_hosts();
        *layout.mutable_ranks() = to_ranges((*host)->sorted_ranks());
        layout.set_name((*host)->name);
        bytes += layout.ByteSizeLong();
      }
    }));
  }

  const std::string outer = outer_address(hosts);
  const auto endpoint_of = [&](const Host* host) {
    v1::Endpoint endpoint = host->endpoint.value_or(v1::Endpoint());
    if (!outer.empty() && is_loopback(endpoint.address())) endpoint.set_address(outer);
    return endpoint;
  };
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    last_parts_[hosts[index]] = make_response([&](v1::AttachResponse& response) {
      v1::Started& part = *response.mutable_started();
      part.set_attempt(attempt);
      *part.mutable_start_time() = start_time;
      if (hosts.size() == 1) return;
      part.set_address(endpoint_of(hosts[index]).address());
      *part.mutable_successor() = endpoint_of(hosts[(index + 1) % hosts.size()]);
    });
  }
}

void Plan::send_to(const Host& host) const {
  for (const Response& part : common_parts_) host.stream->send(part);
  host.stream->send(last_parts_.at(&host));
}

}  // namespace farside::services
