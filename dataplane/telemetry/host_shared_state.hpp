#pragma once

#include <cstdint>
#include <span>

#include "base/fd.hpp"
#include "base/mapping.hpp"
#include "telemetry/status_page.hpp"

namespace farside::telemetry {

/// The memory that an agent shares with its ranks: where every rank of the job runs, held once for
/// each host, and a status page for each rank of this host.
class HostSharedState {
 public:
  /// For the agent. `host_of_rank[r]` is rank r's host, from 0 with no gaps; `host` is this one.
  static Fd create(std::span<const std::int32_t> host_of_rank, std::int32_t host);

  /// Maps what `create` has made.
  explicit HostSharedState(const Fd& file);

  [[nodiscard]] std::span<const std::int32_t> host_of_rank() const;
  [[nodiscard]] int host() const;

  /// One page for each rank of this host, in ascending order of rank.
  [[nodiscard]] std::span<StatusPage> status_pages() const;

  /// What the rank with that page has counted, by peer. Reading these takes memory too.
  [[nodiscard]] std::span<PeerCounts> peer_counts(std::size_t page) const;
  [[nodiscard]] std::span<PeerConnection> peer_connections(std::size_t page) const;

 private:
  Mapping memory_;
};

}  // namespace farside::telemetry
