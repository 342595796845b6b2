#pragma once

#include <map>
#include <span>
#include <string>

#include "farside/v1/rank.pb.h"
#include "telemetry/status_page.hpp"
#include "telemetry/trace_ring.hpp"

namespace farside::services {

/// The names that a rank has given its handlers and opcodes.
class LabelNames {
 public:
  explicit LabelNames(const telemetry::StatusPage& page);

  std::string operator[](std::uint64_t label) const;

 private:
  std::map<std::uint64_t, std::string> names_;
};

/// As if it ended now. Its `what` is 0 if the rank does not wait.
telemetry::TraceEvent present_wait(const telemetry::StatusPage& page);
/// Such as `barrier 12` or `wait for a reply from rank 3`.
std::string title_of_wait(const telemetry::TraceEvent& wait, const telemetry::StatusPage& page);

/// Fills in what a rank's status page says of it. The rank may write the page meanwhile, or have
/// written nonsense over it, so nothing in it is trusted.
void read_page(const telemetry::StatusPage& page, int job_size, v1::RankState& state);

/// What to add to the words for a rank's death: ` in handler 'twice'`, an uncaught exception's
/// text.
std::string describe_circumstances(const telemetry::StatusPage& page);

void read_peer_counts(std::span<const telemetry::PeerCounts> counts,
                      std::span<const telemetry::Traffic> traffic, v1::RankState& state);
void read_connections(const telemetry::NetworkStatus& network,
                      std::span<const telemetry::PeerConnection> connections, v1::RankState& state);

/// The last waits, the present one, and the last messages if the rank records those.
void read_events(const telemetry::StatusPage& page, v1::RankState& state);

/// Adds the messages that the rank has handled, by the handler's name.
void add_handler_counts(const telemetry::StatusPage& page,
                        std::map<std::string, std::uint64_t>& counts);

}  // namespace farside::services
