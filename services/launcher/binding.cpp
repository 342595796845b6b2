#include "launcher/binding.hpp"

#include <sched.h>

#include <array>
#include <cstdlib>
#include <set>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "base/failure.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

/// As many as Linux can be built for.
constexpr int kMaxCpus = 8192;

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap bitmap_of(const CpuList& cpus) {
  Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (const int cpu : cpus) hwloc_bitmap_set(bitmap.get(), cpu);
  return bitmap;
}

}  // namespace

CpuList parse_cpu_list(std::string_view text) {
  std::set<int> cpus;
  for (const auto& item : absl::StrSplit(std::string(text), ',')) {
    const std::vector<std::string> ends = absl::StrSplit(item, '-');
    int first = 0;
    int last = 0;
    if (ends.size() > 2 || !absl::SimpleAtoi(ends.front(), &first) ||
        !absl::SimpleAtoi(ends.back(), &last) || last < first || last >= kMaxCpus) {
      fail(ErrorCode::kInvalidArgument, quote(text), " is not a list of CPUs such as 0-7,16");
    }
    for (int cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
  }
  return {cpus.begin(), cpus.end()};
}

std::string format_cpu_list(const CpuList& cpus) {
  char* text = nullptr;
  if (hwloc_bitmap_list_asprintf(&text, bitmap_of(cpus).get()) < 0) return {};
  const std::unique_ptr<char, decltype(&std::free)> owned(text, std::free);
  return text;
}

CpuList usable_cpus() {
  std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE> mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  CpuList cpus;
  for (int cpu = 0; cpu < kMaxCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

Topology load_topology(const CpuList& only) {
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
  if (hwloc_topology_load(handle) != 0 ||
      (!only.empty() && hwloc_topology_restrict(handle, bitmap_of(only).get(), 0) != 0)) {
    topology.reset();
  }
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
