#pragma once

#include <hwloc.h>

#include <memory>
#include <vector>

namespace farside::services {

/// CPUs by the numbers that the kernel gives them.
using CpuList = std::vector<int>;

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

/// This machine, cut down to the CPUs that this process may use. Null if it cannot be read.
/// Call it before other threads exist.
Topology load_topology();

/// An even share of neighbouring CPUs for each of `ranks`: whole cores if there are enough, else
/// hardware threads. Empty if the ranks do not fit.
std::vector<CpuList> share_cpus(const Topology& topology, int ranks);

}  // namespace farside::services
