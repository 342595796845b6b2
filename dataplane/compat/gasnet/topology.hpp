#pragma once

#include <farside/job.hpp>

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// Collective, right after `join`: finds the answers about hosts and neighbourhoods, which GASNet-1
/// calls supernodes. Returns the number of the second.
int learn_topology(const Job& job);

}  // namespace farside::gasnet
#pragma GCC visibility pop
