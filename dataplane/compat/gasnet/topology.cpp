// What a node can ask about its job.

#include "compat/gasnet/topology.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "compat/gasnet/state.hpp"

namespace farside::gasnet {
namespace {

/// Ranks in ascending order, of which this is one.
struct RankSet {
  std::vector<farside_gex_rank_info> ranks;
  gex_Rank_t own_index = 0;

  void add(int rank) {
    if (rank == state.job->rank()) own_index = ranks.size();
    ranks.push_back({static_cast<gex_Rank_t>(rank)});
  }

  void tell(gex_RankInfo_t** info_p, gex_Rank_t* count_p, gex_Rank_t* own_index_p) const {
    store_unless_null(info_p, ranks.data());
    store_unless_null(count_p, ranks.size());
    store_unless_null(own_index_p, own_index);
  }
};

struct Topology {
  /// By rank; empty where each host is one. They are numbered from 0, in the order of their first
  /// ranks.
  std::vector<gex_Rank_t> neighbourhood_numbers;
  gex_Rank_t neighbourhoods = 0;
  gex_Rank_t hosts = 0;
  RankSet neighbourhood;
  RankSet host;

  [[nodiscard]] gex_Rank_t neighbourhood_of(int rank) const {
    return neighbourhood_numbers.empty() ? state.job->host_of(rank) : neighbourhood_numbers[rank];
  }
};
const Topology* topology = nullptr;

const Topology& known_topology() {
  joined_job();
  return *topology;
}

/// Sets the entries that stand for a node to `describe(node)`.
template <class Entry, class Describe>
void fill_table(Entry* entries, int count, const Describe& describe) {
  const std::span<Entry> table = table_of(entries, count);
  for (int node = 0, nodes = joined_job().size(); node < std::min(nodes, count); ++node) {
    table[node] = describe(node);
  }
}

}  // namespace

int learn_topology(const Job& job) {
  Topology& found = *new Topology;
  topology = &found;
  const Team host = job.host_team();
  for (int member = 0; member < host.size(); ++member) {
    const int rank = host.job_rank(member);
    found.host.add(rank);
    if (job.shares_memory_with(rank)) found.neighbourhood.add(rank);
  }
  std::array<int, 2> most{job.host_of(job.rank()),
                          found.neighbourhood.ranks.size() != found.host.ranks.size() ? 1 : 0};
  job.all_reduce(std::span<int>(most), std::span<int>(most), Max());
  const auto [last_host, any_is_divided] = most;
  found.hosts = last_host + 1;
  if (any_is_divided == 0) return static_cast<int>(found.neighbourhoods = found.hosts);
  std::vector<gex_Rank_t>& numbers = found.neighbourhood_numbers =
      job.all_gather(found.neighbourhood.ranks.front().gex_jobrank);
  for (gex_Rank_t node = 0; node < numbers.size(); ++node) {
    numbers[node] = numbers[node] == node ? found.neighbourhoods++ : numbers[numbers[node]];
  }
  return static_cast<int>(found.neighbourhoods);
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

gex_Rank_t gex_System_QueryJobRank() {
  return value_or_die(__func__, [] { return joined_job().rank(); });
}

gex_Rank_t gex_System_QueryJobSize() {
  return value_or_die(__func__, [] { return joined_job().size(); });
}

gasnet_node_t gasnet_mynode() {
  return value_or_die(__func__, [] { return joined_job().rank(); });
}

gasnet_node_t gasnet_nodes() {
  return value_or_die(__func__, [] { return joined_job().size(); });
}

void gex_System_QueryNbrhdInfo(gex_RankInfo_t** info_p, gex_Rank_t* info_count_p,
                               gex_Rank_t* my_info_index_p) {
  or_die(__func__,
         [=] { known_topology().neighbourhood.tell(info_p, info_count_p, my_info_index_p); });
}

void gex_System_QueryHostInfo(gex_RankInfo_t** info_p, gex_Rank_t* info_count_p,
                              gex_Rank_t* my_info_index_p) {
  or_die(__func__, [=] { known_topology().host.tell(info_p, info_count_p, my_info_index_p); });
}

void gex_System_QueryMyPosition(gex_Rank_t* nbrhd_set_size_p, gex_Rank_t* nbrhd_set_rank_p,
                                gex_Rank_t* host_set_size_p, gex_Rank_t* host_set_rank_p) {
  or_die(__func__, [=] {
    const int rank = joined_job().rank();
    store_unless_null(nbrhd_set_size_p, topology->neighbourhoods);
    store_unless_null(nbrhd_set_rank_p, topology->neighbourhood_of(rank));
    store_unless_null(host_set_size_p, topology->hosts);
    store_unless_null(host_set_rank_p, state.job->host_of(rank));
  });
}

int gasnet_getSegmentInfo(gasnet_seginfo_t* seginfo_table, int numentries) {
  return or_code(__func__, [=] {
    attached_job();
    fill_table(seginfo_table, numentries, [](int node) {
      const SegmentPart& part = state.parts[node];
      return gasnet_seginfo_t{reinterpret_cast<void*>(part.address), part.bytes};
    });
  });
}

int gasnet_getNodeInfo(gasnet_nodeinfo_t* nodeinfo_table, int numentries) {
  return or_code(__func__, [=] {
    fill_table(nodeinfo_table, numentries, [](int node) {
      const core::Region part = state.parts.empty() ? core::Region{} : state.parts[node];
      return gasnet_nodeinfo_t{
          static_cast<gasnet_node_t>(state.job->host_of(node)), topology->neighbourhood_of(node),
          part.direct == nullptr ? 0 : reinterpret_cast<uintptr_t>(part.direct) - part.address};
    });
  });
}
