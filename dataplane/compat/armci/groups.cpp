// A group is a team, and an MPI communicator of the same processes for the program's own use.

#include <armcix.h>

#include <algorithm>
#include <numeric>

#include "compat/armci/state.hpp"

namespace farside::armci {
namespace {

const ARMCI_Group kOutsider{MPI_COMM_NULL, MPI_COMM_NULL, nullptr, nullptr, -1, 0};

/// Frees itself.
struct MpiGroup {
  MpiGroup() = default;
  explicit MpiGroup(MPI_Comm comm) { MPI_Comm_group(comm, &group); }
  MpiGroup(const MpiGroup&) = delete;
  ~MpiGroup() { MPI_Group_free(&group); }

  MPI_Group group = MPI_GROUP_NULL;
};

/// Collective over `comm`, unless that is null.
ARMCI_Group adopt(MPI_Comm comm) {
  if (comm == MPI_COMM_NULL) return kOutsider;
  int size = 0;
  MPI_Comm_size(comm, &size);
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<int> members(size);
  MPI_Group_translate_ranks(MpiGroup(comm).group, size, ranks.data(),
                            MpiGroup(state().world.comm).group, members.data());
  return add_group(comm, state().job.create_team(members));
}

void check_member(const ARMCI_Group& group, int rank) {
  if (rank < 0 || rank >= group.size) {
    throw_error(ErrorCode::kOutOfRange, "a group of ", group.size, " processes has no rank ", rank);
  }
}

ARMCI_Group create(std::span<const int> ranks, const ARMCI_Group& parent) {
  const int own = team_of(&parent).rank();
  std::vector<bool> listed(parent.size);
  for (const int rank : ranks) {
    check_member(parent, rank);
    if (listed[rank])
      throw_error(ErrorCode::kInvalidArgument, "the list has rank ", rank, " twice");
    listed[rank] = true;
  }
  if (!listed[own]) return kOutsider;
  MpiGroup chosen;
  MPI_Group_incl(MpiGroup(parent.comm).group, static_cast<int>(ranks.size()), ranks.data(),
                 &chosen.group);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_create_group(parent.comm, chosen.group, 0, &comm);
  return adopt(comm);
}

void release(ARMCI_Group& group) {
  State& shared = state();
  const Team team = team_of(&group);
  if (group.comm == shared.world.comm)
    throw_error(ErrorCode::kMisuse, "the world group cannot be freed");
  if (group.comm == shared.default_group.comm) shared.default_group = shared.world;
  {
    const auto held = shared.lock(shared.tables_guard);
    shared.groups.erase(group.comm);
  }
  forget_regions(team);
  shared.job.free(team);
  MPI_Comm_free(&group.comm);
}

}  // namespace

Group& group_of(const ARMCI_Group* group) {
  State& shared = state();
  const auto held = shared.lock<std::shared_lock<std::shared_mutex>>(shared.tables_guard);
  const auto found = group == nullptr ? shared.groups.end() : shared.groups.find(group->comm);
  if (found == shared.groups.end()) {
    throw_error(ErrorCode::kStaleHandle, "the group has been freed, or this process is not in it");
  }
  return found->second;
}

ARMCI_Group add_group(MPI_Comm comm, const Team& team) {
  State& shared = state();
  const auto held = shared.lock(shared.tables_guard);
  Group& group = shared.groups[comm] = {team, {}};
  for (int rank = 0; rank < team.size(); ++rank) group.members.push_back(team.job_rank(rank));
  return {comm, MPI_COMM_NULL, group.members.data(), nullptr, team.rank(), team.size()};
}

}  // namespace farside::armci

using namespace farside::armci;

void ARMCI_Group_create(int size, int* ranks, ARMCI_Group* made) {
  or_die(__func__, [=] { *made = create({ranks, checked_count(size)}, state().default_group); });
}

void ARMCI_Group_create_child(int size, int* ranks, ARMCI_Group* made, ARMCI_Group* parent) {
  or_die(__func__, [=] { *made = create({ranks, checked_count(size)}, *parent); });
}

int ARMCIX_Group_split(ARMCI_Group* parent, int color, int key, ARMCI_Group* made) {
  return or_die(__func__, [=] {
    team_of(parent);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(parent->comm, color, key, &comm);
    *made = adopt(comm);
  });
}

int ARMCIX_Group_dup(ARMCI_Group* parent, ARMCI_Group* made) {
  return ARMCIX_Group_split(parent, 0, 0, made);
}

void ARMCI_Group_free(ARMCI_Group* group) {
  if (group->comm != MPI_COMM_NULL) or_die(__func__, [=] { release(*group); });
  *group = kOutsider;
}

int ARMCI_Group_rank(ARMCI_Group* group, int* rank) {
  *rank = group->rank;
  return *rank >= 0 ? 0 : 1;
}

void ARMCI_Group_size(ARMCI_Group* group, int* size) { *size = group->size; }

int ARMCI_Absolute_id(ARMCI_Group* group, int group_rank) {
  return value_or_die(__func__, [=] { return team_of(group).job_rank(group_rank); });
}

void ARMCI_Group_set_default(ARMCI_Group* group) {
  or_die(__func__, [=] { state().default_group = *group; });
}

void ARMCI_Group_get_default(ARMCI_Group* group) {
  or_die(__func__, [=] { *group = state().default_group; });
}

void ARMCI_Group_get_world(ARMCI_Group* group) {
  or_die(__func__, [=] { *group = state().world; });
}
