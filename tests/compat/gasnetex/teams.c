/* Splitting, creating and destroying teams. */

#include <gasnet_coll.h>

#include "suite.h"

/* `members` has the job's ranks that the team must have. */
static void check_members(gex_TM_t tm, const gex_Rank_t* members, gex_Rank_t count) {
  CHECK(gex_TM_QuerySize(tm) == count && members[gex_TM_QueryRank(tm)] == me);
  uint32_t expected = 0;
  for (gex_Rank_t rank = 0; rank < count; ++rank) {
    CHECK(gex_TM_TranslateRankToJobrank(tm, rank) == members[rank]);
    CHECK(gex_TM_TranslateJobrankToRank(tm, members[rank]) == rank);
    expected |= 1U << members[rank];
  }
  for (gex_Rank_t rank = 0; rank < ranks; ++rank) {
    if ((expected >> rank & 1) == 0)
      CHECK(gex_TM_TranslateJobrankToRank(tm, rank) == GEX_RANK_INVALID);
  }
  uint32_t present = 1U << me;
  gex_Event_Wait(
      gex_Coll_ReduceToAllNB(tm, &present, &present, GEX_DT_U32, 4, 1, GEX_OP_OR, NULL, NULL, 0));
  CHECK(present == expected);
}

static void test_split(gex_TM_t world) {
  gex_TM_t half = GEX_TM_INVALID, again = GEX_TM_INVALID;
  const size_t scratch_bytes =
      gex_TM_Split(&half, world, 0, 0, NULL, 0, GEX_FLAG_TM_SCRATCH_SIZE_RECOMMENDED);
  CHECK(scratch_bytes != 0 && half == GEX_TM_INVALID);
  char* scratch = ring_of(world).own;
  gex_TM_Split(&half, world, (int)me % 2, -(int)me, scratch, scratch_bytes, 0);
  gex_Rank_t members[kMaxRanks], count = 0;
  for (gex_Rank_t rank = ranks; rank-- > 0;) {
    if (rank % 2 == me % 2) members[count++] = rank;
  }
  check_members(half, members, count);
  gex_TM_SetCData(half, members);
  CHECK(gex_TM_QueryCData(half) == members && gex_TM_QueryCData(world) == NULL);

  /* Equal keys keep the parent's order, and its first member stays out. */
  const int stays_out = gex_TM_QueryRank(half) == 0;
  gex_TM_Split(stays_out ? NULL : &again, half, 7, 0, NULL, 0, GEX_FLAG_TM_NO_SCRATCH);
  gex_Memvec_t freed = {NULL, 0};
  CHECK(gex_TM_Destroy(half, &freed, 0) != 0);
  CHECK(freed.gex_addr == scratch && freed.gex_len == scratch_bytes);
  if (stays_out) return;
  check_members(again, members + 1, count - 1);
  CHECK(gex_TM_QueryFlags(again) == GEX_FLAG_TM_NO_SCRATCH);
  CHECK(gex_TM_Destroy(again, &freed, GEX_FLAG_GLOBALLY_QUIESCED) == 0);
}

/* Pairs of ranks, the higher one first. An odd one out gets no team. */
static void test_create(gex_TM_t world) {
  const gex_Rank_t members[2] = {me | 1, me & ~1U};
  const int has_partner = members[0] < ranks;
  const gex_EP_Location_t locations[2] = {{members[0], 0}, {members[1], 0}};
  char* own = ring_of(world).own;
  const gex_Addr_t scratch[2] = {own + 4096, own + 8192};
  gex_TM_t tm = GEX_TM_INVALID;
  gex_TM_Create(&tm, 1, world, locations, has_partner ? 2 : 0, scratch, 4096,
                GEX_FLAG_TM_GLOBAL_SCRATCH);
  CHECK((tm != GEX_TM_INVALID) == has_partner);
  if (!has_partner) return;
  check_members(tm, members, 2);
  gex_Memvec_t freed = {NULL, 0};
  CHECK(gex_TM_Destroy(tm, &freed, 0) != 0 && freed.gex_addr == scratch[1 - me % 2]);
}

void test_teams(gex_TM_t world) {
  for (int round = 0; round < 3; ++round) {
    test_split(world);
    test_create(world);
  }
}
