#pragma once

#include "runtime/runtime.hpp"

namespace farside {

/// Collective: opens the transports, and exchanges their addresses and the attempt's secret through
/// the control service. Null where all ranks share memory. Of `runtime` it uses the members before
/// `network`.
std::unique_ptr<Network> open_network(Runtime& runtime, const OpenTransports& open);

}  // namespace farside
