#pragma once

#include <map>
#include <span>
#include <string>

#include "farside/v1/rank.pb.h"
#include "telemetry/status_page.hpp"

namespace farside::services {

/// Fills in what a rank's status page says of it. The rank may write the page meanwhile, or have
/// written nonsense over it, so nothing in it is trusted.
void read_page(const telemetry::StatusPage& page, int job_size, v1::RankState& state);

/// What to add to the words for a rank's death: ` in handler 'twice'`, an uncaught exception's
/// text.
std::string describe_circumstances(const telemetry::StatusPage& page);

void read_peer_counts(std::span<const telemetry::PeerCounts> counts, v1::RankState& state);
void read_connections(const telemetry::NetworkStatus& network,
                      std::span<const telemetry::PeerConnection> connections, v1::RankState& state);

/// The last waits, the present one, and the last messages if the rank records those.
void read_events(const telemetry::StatusPage& page, v1::RankState& state);

/// Adds the messages that the rank has handled, by the handler's name.
void add_handler_counts(const telemetry::StatusPage& page,
                        std::map<std::string, std::uint64_t>& counts);

}  // namespace farside::services
