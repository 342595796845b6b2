#include "launcher/binding.hpp"

#include <cstdlib>

namespace farside::services {

Topology load_topology() {
  // The plugins find GPUs and PCI devices. Loading them costs more than the rest of a job's start.
  constexpr const char* kPlugins = "HWLOC_PLUGINS_PATH";
  const bool borrowed = std::getenv(kPlugins) == nullptr && setenv(kPlugins, "", 0) == 0;
  hwloc_topology_t handle = nullptr;
  const int result = hwloc_topology_init(&handle);
  if (borrowed) unsetenv(kPlugins);

  Topology topology(result == 0 ? handle : nullptr, hwloc_topology_destroy);
  if (!topology) return topology;
  hwloc_topology_set_all_types_filter(handle, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(handle, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(handle, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_flags(handle, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                       HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING |
                                       HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(handle) != 0) topology.reset();
  return topology;
}

std::vector<CpuList> share_cpus(const Topology& topology, int ranks) {
  if (!topology) return {};
  for (const hwloc_obj_type_t unit : {HWLOC_OBJ_CORE, HWLOC_OBJ_PU}) {
    std::vector<hwloc_const_cpuset_t> units;
    for (hwloc_obj_t object = nullptr;
         (object = hwloc_get_next_obj_by_type(topology.get(), unit, object)) != nullptr;) {
      if (hwloc_bitmap_iszero(object->cpuset) == 0) units.push_back(object->cpuset);
    }
    if (std::ssize(units) < ranks) continue;

    std::vector<CpuList> shares(ranks);
    for (std::size_t rank = 0; rank < shares.size(); ++rank) {
      const std::size_t first = rank * units.size() / shares.size();
      for (std::size_t index = first; index < first + units.size() / shares.size(); ++index) {
        for (int cpu = -1; (cpu = hwloc_bitmap_next(units[index], cpu)) != -1;) {
          shares[rank].push_back(cpu);
        }
      }
    }
    return shares;
  }
  return {};
}

}  // namespace farside::services
