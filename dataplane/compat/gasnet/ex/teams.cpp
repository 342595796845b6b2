#include "compat/gasnet/ex/teams.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <set>

namespace farside::gasnet {
namespace {

constexpr gex_Flags_t kScratchQueries =
    GEX_FLAG_TM_SCRATCH_SIZE_MIN | GEX_FLAG_TM_SCRATCH_SIZE_RECOMMENDED;
/// Clients allocate what is recommended, and some take 0 for a failure.
constexpr std::size_t kRecommendedScratch = GASNET_PAGESIZE;

/// The teams that have not been destroyed.
struct LiveTeams {
  std::mutex mutex;
  std::set<Member*> members;
  Member* primordial = nullptr;
};
LiveTeams& live_teams() {
  static auto& only = *new LiveTeams;
  return only;
}

void map_windows_of(Member& member) {
  for (gex_Rank_t rank = 0; rank < member.size; ++rank) {
    const core::Region& part = segment_at(location_of(&member, rank));
    if (part.direct == nullptr) continue;
    auto* doorbell = detail::find_window(part.segment, part.rank)->doorbell;
    member.windows.get()[rank] = {part.address, part.bytes, reinterpret_cast<char*>(part.direct),
                                  reinterpret_cast<std::uint32_t*>(doorbell)};
  }
}

/// With no `locations`, the primordial team.
Member* make_member(const Team& team, std::vector<gex_EP_Location_t> locations) {
  const auto size = static_cast<gex_Rank_t>(team.size());
  auto* const member = new Member{
      {}, &endpoint_at(locations.empty() ? 0 : locations[team.rank()].gex_ep_index), size};
  member->is_like_job = locations.empty();
  member->is_renumbered = !locations.empty();
  constexpr gex_Rank_t kMaxListed = 512;
  const gex_EP_Index_t index = member->endpoint->index;
  if (size > kMaxListed &&
      std::ranges::count(locations, index, &gex_EP_Location_t::gex_ep_index) == size) {
    member->remote_index = index;
  } else {
    member->locations = std::move(locations);
  }
  member->team = team;
  const std::size_t bytes = size * sizeof(farside_gex_window);
  member->windows = {static_cast<farside_gex_window*>(map_zeros(bytes)), Unmap{bytes}};
  member->farside_windows = member->windows.get();
  member->farside_window_count = size;
  const std::lock_guard held(live_teams().mutex);
  map_windows_of(*member);
  live_teams().members.insert(member);
  return member;
}

void note_creation(Member& member, gex_Flags_t flags, void* scratch, std::size_t scratch_bytes) {
  member.flags = flags;
  if ((flags & GEX_FLAG_TM_NO_SCRATCH) == 0) member.scratch = {scratch, scratch_bytes};
}

/// `args` by the job's ranks.
std::vector<gex_EP_Location_t> resolve_members(gex_TM_t parent,
                                               std::span<const gex_EP_Location_t> args,
                                               gex_Flags_t flags) {
  std::vector<gex_EP_Location_t> members;
  std::set<gex_Rank_t> nodes;
  gex_TM_t numbering = (flags & GEX_FLAG_RANK_IS_JOBRANK) != 0 ? &primordial_team() : parent;
  for (const auto& [rank, index] : args) {
    members.push_back({location_of(numbering, rank).gex_rank, index});
    if (index >= GASNET_MAXEPS)
      throw_error(ErrorCode::kOutOfRange, "no endpoint has index ", index);
    if (!nodes.insert(members.back().gex_rank).second) {
      throw_error(ErrorCode::kInvalidArgument, "the team would have two endpoints of node ",
                  members.back().gex_rank, "; it may have one");
    }
  }
  return members;
}

/// Where `scratch_addrs` has the address for the team's `rank`.
std::size_t scratch_position(gex_Flags_t flags, std::size_t rank) {
  constexpr gex_Flags_t kChoices = GEX_FLAG_TM_GLOBAL_SCRATCH | GEX_FLAG_TM_LOCAL_SCRATCH |
                                   GEX_FLAG_TM_SYMMETRIC_SCRATCH | GEX_FLAG_TM_NO_SCRATCH;
  if (!std::has_single_bit(flags & kChoices)) {
    throw_error(
        ErrorCode::kInvalidArgument,
        "the flags need one of GEX_FLAG_TM_GLOBAL_SCRATCH, _LOCAL_, _SYMMETRIC_ and _NO_SCRATCH");
  }
  return (flags & GEX_FLAG_TM_GLOBAL_SCRATCH) != 0 ? rank : 0;
}

gex_TM_t make_pair(gex_EP_t endpoint, gex_EP_Index_t remote_index) {
  const Member& job = primordial_team();
  auto pair = std::make_unique<Member>();
  if (remote_index == 0) static_cast<farside_gex_tm&>(*pair) = job;
  pair->endpoint = endpoint;
  pair->size = job.size;
  pair->remote_index = remote_index;
  pair->is_like_job = endpoint->index == 0 && remote_index == 0;
  gex_TM_t earlier = nullptr;
  return endpoint->pairs[remote_index].compare_exchange_strong(earlier, pair.get()) ? pair.release()
                                                                                    : earlier;
}

}  // namespace

Member& primordial_team() {
  joined_job();
  return *live_teams().primordial;
}

void make_primordial_team(const Job& job) {
  live_teams().primordial = make_member(job.world(), {});
}

void map_windows() {
  const std::lock_guard held(live_teams().mutex);
  for (Member* member : live_teams().members) map_windows_of(*member);
}

void Unmap::operator()(void* pages) const noexcept { munmap(pages, bytes); }

gex_EP_Location_t look_up_location(const Member& member, gex_Rank_t rank) {
  return {static_cast<gex_Rank_t>(member.team.job_rank(static_cast<int>(rank))),
          member.remote_index};
}

void fail_rank(const Member& member, gex_Rank_t rank) {
  throw_error(ErrorCode::kOutOfRange, "there is no rank ", rank, "; the team's are 0 to ",
              member.size - 1);
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

size_t gex_TM_Split(gex_TM_t* new_tm_p, gex_TM_t parent_tm, int color, int key, void* scratch_addr,
                    size_t scratch_size, gex_Flags_t flags) {
  return value_or_die(__func__, [=]() -> std::size_t {
    const Team& parent = member_of(parent_tm).team;
    const bool takes_part = new_tm_p != nullptr;
    if ((flags & kScratchQueries) != 0) return takes_part ? kRecommendedScratch : 0;
    if (takes_part && color < 0) {
      throw_error(ErrorCode::kInvalidArgument, "the color is ", color, "; it cannot be negative");
    }
    const std::optional<Team> team =
        parent.split(takes_part ? std::optional<std::int64_t>(color) : std::nullopt, key);
    if (!team) return 0;
    std::vector<gex_EP_Location_t> locations(team->size());
    for (int rank = 0; rank < team->size(); ++rank) {
      locations[rank] = location_of(parent_tm, *team->translate(rank, parent));
    }
    Member* const member = make_member(*team, std::move(locations));
    note_creation(*member, flags, scratch_addr, scratch_size);
    *new_tm_p = member;
    return 0;
  });
}

size_t gex_TM_Create(gex_TM_t* new_tms, size_t num_new_tms, gex_TM_t parent_tm,
                     const gex_EP_Location_t* args, size_t numargs, const gex_Addr_t* scratch_addrs,
                     size_t scratch_size, gex_Flags_t flags) {
  return value_or_die(__func__, [=]() -> std::size_t {
    const Team& parent = member_of(parent_tm).team;
    if ((flags & kScratchQueries) != 0) return numargs != 0 ? kRecommendedScratch : 0;
    if (numargs != 0) given(args, "args");
    std::vector<gex_EP_Location_t> members = resolve_members(parent_tm, {args, numargs}, flags);
    const auto own = std::ranges::find(members, static_cast<gex_Rank_t>(state.job->rank()),
                                       &gex_EP_Location_t::gex_rank);
    const bool takes_part = own != members.end();
    if (numargs != 0 && num_new_tms != (takes_part ? 1 : 0)) {
      throw_error(ErrorCode::kInvalidArgument, "num_new_tms is ", num_new_tms, ", and args has ",
                  takes_part ? 1 : 0, " of this node's endpoints");
    }
    // Teams are disjoint, so their first members tell them apart.
    const std::optional<Team> team = parent.split(
        takes_part ? std::optional<std::int64_t>(members.front().gex_rank) : std::nullopt,
        own - members.begin());
    if (!team) return 0;
    for (int rank = 0; rank < std::max<int>(team->size(), static_cast<int>(numargs)); ++rank) {
      if (std::cmp_not_equal(team->size(), numargs) ||
          std::cmp_not_equal(team->job_rank(rank), members[rank].gex_rank)) {
        throw_error(ErrorCode::kMismatch, "the members of the new team have given different args");
      }
    }
    const std::size_t position = scratch_position(flags, team->rank());
    Member* const member = make_member(*team, std::move(members));
    note_creation(*member, flags,
                  (flags & GEX_FLAG_TM_NO_SCRATCH) != 0
                      ? nullptr
                      : (&given(scratch_addrs, "scratch_addrs"))[position],
                  scratch_size);
    given(new_tms, "new_tms") = member;
    return 0;
  });
}

int gex_TM_Destroy(gex_TM_t tm, gex_Memvec_t* scratch_p, gex_Flags_t /*flags*/) {
  return value_or_die(__func__, [=] {
    Member& member = member_of(tm);
    if (&member == &primordial_team()) {
      throw_error(ErrorCode::kMisuse, "the primordial team lasts as long as the job");
    }
    if (member.domains != 0) {
      throw_error(ErrorCode::kMisuse, "the team still has an atomic domain; destroy that first");
    }
    state.job->free(member.team);
    const std::unique_ptr<Member> owned(&member);
    const std::lock_guard held(live_teams().mutex);
    live_teams().members.erase(&member);
    if (scratch_p == nullptr || !member.scratch) return 0;
    *scratch_p = *member.scratch;
    return 1;
  });
}

gex_TM_t gex_TM_Pair(gex_EP_t local_ep, gex_EP_Index_t remote_ep_index) {
  return value_or_die(__func__, [=] {
    if (remote_ep_index >= GASNET_MAXEPS) {
      throw_error(ErrorCode::kOutOfRange, "no endpoint has index ", remote_ep_index);
    }
    gex_TM_t pair = given(local_ep, "the endpoint").pairs[remote_ep_index];
    return pair != nullptr ? pair : make_pair(local_ep, remote_ep_index);
  });
}

FARSIDE_GEX_DEFINE_CDATA(TM, tm, member_of)

gex_Client_t gex_TM_QueryClient(gex_TM_t /*tm*/) { return &the_client(); }

gex_EP_t gex_TM_QueryEP(gex_TM_t tm) {
  return value_or_die(__func__, [=] { return member_of(tm).endpoint; });
}

gex_Flags_t gex_TM_QueryFlags(gex_TM_t tm) {
  return value_or_die(__func__, [=] { return member_of(tm).flags; });
}

gex_Rank_t gex_TM_QueryRank(gex_TM_t tm) {
  return value_or_die(__func__, [=] { return member_of(tm).team.rank(); });
}

gex_Rank_t gex_TM_QuerySize(gex_TM_t tm) {
  return value_or_die(__func__, [=] { return member_of(tm).size; });
}

gex_Rank_t gex_TM_TranslateRankToJobrank(gex_TM_t tm, gex_Rank_t rank) {
  return value_or_die(__func__, [=] { return location_of(&member_of(tm), rank).gex_rank; });
}

gex_Rank_t gex_TM_TranslateJobrankToRank(gex_TM_t tm, gex_Rank_t jobrank) {
  return value_or_die(__func__, [=] {
    const std::optional<int> rank = member_of(tm).team.rank_of(static_cast<int>(jobrank));
    return rank ? static_cast<gex_Rank_t>(*rank) : GEX_RANK_INVALID;
  });
}

gex_EP_Location_t gex_TM_TranslateRankToEP(gex_TM_t tm, gex_Rank_t rank, gex_Flags_t /*flags*/) {
  return value_or_die(__func__, [=] { return location_of(&member_of(tm), rank); });
}
