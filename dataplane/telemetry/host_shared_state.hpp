#pragma once

#include <cstdint>
#include <span>

#include "base/fd.hpp"
#include "base/mapping.hpp"
#include "telemetry/status_page.hpp"
#include "telemetry/trace_ring.hpp"
#include "topology/node_map.hpp"

namespace farside::telemetry {

/// What a job's ranks record. Each has all that the one before has.
enum class Recorded : std::uint32_t {
  kUsual,
  /// What goes to each peer through shared memory too. No call is inlined then.
  kAllTraffic,
  /// A `TraceRing` of events.
  kEvents,
};

/// The memory that an agent shares with its ranks: where every rank of the job runs,
/// and a status page for each rank of this host.
class HostSharedState {
 public:
  /// For the agent of `host`.
  static Fd create(const NodeMap& hosts, int host, Recorded recorded = Recorded::kUsual);

  /// Maps what `create` has made.
  explicit HostSharedState(const Fd& file);

  [[nodiscard]] const NodeMap& hosts() const noexcept { return hosts_; }
  [[nodiscard]] int host() const;

  /// One page for each rank of this host, in ascending order of rank.
  [[nodiscard]] std::span<StatusPage> status_pages() const;

  /// What the rank with that page has counted, by peer. Reading these takes memory too.
  [[nodiscard]] std::span<PeerCounts> peer_counts(std::size_t page) const;
  [[nodiscard]] std::span<PeerConnection> peer_connections(std::size_t page) const;
  /// Its accesses, and the bytes in those and in its messages. Empty in a job of over 1,024 ranks.
  [[nodiscard]] std::span<Traffic> peer_traffic(std::size_t page) const;

  [[nodiscard]] Recorded recorded() const;
  /// Null unless that is `kEvents`.
  [[nodiscard]] TraceRing* trace_ring(std::size_t page) const;

 private:
  Mapping memory_;
  NodeMap hosts_;
};

}  // namespace farside::telemetry
