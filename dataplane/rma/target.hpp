#pragma once

#include "memory/segment_table.hpp"
#include "messaging/network.hpp"

namespace farside {

/// Makes the network apply other hosts' puts, gets and atomics to this rank's segments as they
/// arrive, on whichever thread makes progress.
void serve_memory(Network& network, const SegmentTable& segments, int rank);

}  // namespace farside
