#pragma once

#include <hwloc.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace farside::services {

/// CPUs by the numbers that the kernel gives them.
using CpuList = std::vector<int>;

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

/// Reads `0-7,16`, and gives each once and in order. Throws `Error`.
CpuList parse_cpu_list(std::string_view text);
std::string format_cpu_list(const CpuList& cpus);

/// Those that this process may use.
CpuList usable_cpus();

/// This machine, cut down to `only` or else to the usable CPUs. Null if it cannot be read. Call it
/// before other threads exist.
Topology load_topology(const CpuList& only = {});

/// An even share of neighbouring CPUs for each of `ranks`: whole cores if there are enough, else
/// hardware threads. Empty if the ranks do not fit.
std::vector<CpuList> share_cpus(const Topology& topology, int ranks);

}  // namespace farside::services
