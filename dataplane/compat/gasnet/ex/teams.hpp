#pragma once

#include <memory>
#include <vector>

#include "compat/gasnet/ex/objects.hpp"

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

struct Unmap {
  std::size_t bytes;
  void operator()(void* pages) const noexcept;
};

/// What a `gex_TM_t` points to: this process's member of a team, or a pair.
struct Member : farside_gex_tm {
  gex_EP_t endpoint = nullptr;
  gex_Rank_t size = 0;
  /// By the team's rank. It is empty where the ranks are the job's, and in a large team whose
  /// endpoints all have one index. That is `remote_index`.
  std::vector<gex_EP_Location_t> locations = {};
  bool is_renumbered = false;
  gex_EP_Index_t remote_index = 0;
  /// Whether both ends are primordial endpoints, and the ranks are the job's.
  bool is_like_job = false;

  /// The rest is not for a pair, whose team has no key.
  Team team = {};
  gex_Flags_t flags = 0;
  const void* cdata = nullptr;
  std::optional<gex_Memvec_t> scratch = std::nullopt;
  /// By the team's rank. Only the pages that have a neighbour's take memory.
  std::unique_ptr<farside_gex_window, Unmap> windows = {};
  /// Its live atomic domains.
  std::atomic<int> domains = 0;
};

/// It exists from `gasnet_init` or `gex_Client_Init` on.
Member& primordial_team();
void make_primordial_team(const Job& job);

/// Fills in the windows of all teams, once the segments are attached.
void map_windows();

inline Member& member_or_pair_of(gex_TM_t tm) {
  return static_cast<Member&>(given(tm, "the team"));
}

inline Member& member_of(gex_TM_t tm) {
  Member& member = member_or_pair_of(tm);
  if (member.team.key() == 0) [[unlikely]]
    throw_error(ErrorCode::kInvalidArgument, "this call takes a team, and is given a pair");
  return member;
}

[[noreturn]] void fail_rank(const Member& member, gex_Rank_t rank);
[[gnu::cold]] gex_EP_Location_t look_up_location(const Member& member, gex_Rank_t rank);

inline gex_EP_Location_t location_of(gex_TM_t tm, gex_Rank_t rank) {
  const Member& member = member_or_pair_of(tm);
  if (rank >= member.size) [[unlikely]]
    fail_rank(member, rank);
  if (!member.is_renumbered) return {rank, member.remote_index};
  return member.locations.empty() ? look_up_location(member, rank) : member.locations[rank];
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
