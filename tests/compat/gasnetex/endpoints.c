/* Endpoints, segments that a client creates, and pairs. */

#include "suite.h"

static gex_EP_t new_endpoint(void) {
  gex_EP_t ep = GEX_EP_INVALID;
  CHECK(gex_EP_Create(&ep, client, GEX_EP_CAPABILITY_ALL, GEX_FLAG_HINT_ACCEL_AD) == GASNET_OK);
  CHECK(gex_EP_QueryFlags(ep) == GEX_FLAG_HINT_ACCEL_AD && gex_EP_QueryClient(ep) == client);
  CHECK(gex_EP_QuerySegment(ep) == GEX_SEGMENT_INVALID && gex_EP_QueryCData(ep) == NULL);
  return ep;
}

static gex_Segment_t bind_new_segment(gex_EP_t ep, void* address, uintptr_t bytes) {
  gex_Segment_t segment = GEX_SEGMENT_INVALID;
  CHECK(gex_Segment_Create(&segment, client, address, bytes, GEX_MK_HOST, 0) == GASNET_OK);
  CHECK(gex_EP_BindSegment(ep, segment, 0) == GASNET_OK && gex_EP_QuerySegment(ep) == segment);
  return segment;
}

gex_TM_t make_team_of_new_endpoints(gex_TM_t world) {
  static uint64_t memory[kSegmentBytes / sizeof(uint64_t)];
  /* So that the members' indexes differ. */
  gex_EP_t first = new_endpoint(), second = new_endpoint();
  CHECK(gex_EP_QueryIndex(first) == 1 && gex_EP_QueryIndex(second) == 2);
  gex_EP_t ep = me % 2 == 0 ? first : second;
  register_message_handlers(ep);
  register_vis_handlers(ep);
  CHECK(gex_Segment_QueryAddr(bind_new_segment(ep, memory, sizeof memory)) == memory);
  CHECK(gex_EP_PublishBoundSegment(world, &ep, 1, 0) == GASNET_OK);

  gex_EP_Location_t members[kMaxRanks];
  for (gex_Rank_t rank = 0; rank < ranks; ++rank) {
    members[ranks - 1 - rank] = (gex_EP_Location_t){rank, (gex_EP_Index_t)(1 + rank % 2)};
  }
  gex_TM_t tm = GEX_TM_INVALID;
  gex_TM_Create(&tm, 1, world, members, ranks, NULL, 0, GEX_FLAG_TM_NO_SCRATCH);
  CHECK(gex_TM_QueryEP(tm) == ep && gex_TM_QueryRank(tm) == ranks - 1 - me);
  const gex_EP_Location_t last = gex_TM_TranslateRankToEP(tm, ranks - 1, 0);
  CHECK(last.gex_rank == 0 && last.gex_ep_index == 1);
  return tm;
}

/* Each rank fills all of the next one's segment through a pair. */
static void fill_through_pair(gex_TM_t world, gex_EP_t ep, uintptr_t expected_bytes) {
  static char bytes[2 * GASNET_PAGESIZE];
  const gex_Rank_t next = (me + 1) % ranks;
  CHECK(gex_EP_PublishBoundSegment(world, &ep, 1, 0) == GASNET_OK);
  gex_TM_t pair = gex_TM_Pair(gex_TM_QueryEP(world), gex_EP_QueryIndex(ep));
  void* address = NULL;
  uintptr_t size = 0;
  gex_Event_Wait(gex_EP_QueryBoundSegmentNB(pair, next, &address, NULL, &size, 0));
  CHECK(size == expected_bytes);
  fill_pattern(bytes, size, (int)next);
  gex_RMA_PutBlocking(pair, next, address, bytes, size, 0);
  barrier(world);
  CHECK(has_pattern(gex_Segment_QueryAddr(gex_EP_QuerySegment(ep)), size, (int)me));
  barrier(world);
}

void test_endpoints(gex_TM_t world) {
  gex_EP_t ep = new_endpoint();
  gex_EP_SetCData(ep, &client);
  CHECK(gex_EP_QueryCData(ep) == &client);
  gex_TM_t pair = gex_TM_Pair(ep, gex_EP_QueryIndex(ep));
  CHECK(pair == gex_TM_Pair(ep, gex_EP_QueryIndex(ep)) && pair != gex_TM_Pair(ep, 0));

  /* Only rank 0 has anything to publish. */
  gex_Segment_t segment = me == 0 ? bind_new_segment(ep, NULL, 1) : NULL;
  CHECK(gex_EP_PublishBoundSegment(world, &ep, me == 0, 0) == GASNET_OK);
  uintptr_t size = 1;
  gex_Event_Wait(gex_EP_QueryBoundSegmentNB(pair, ranks - 1, NULL, NULL, &size, 0));
  CHECK(size == (ranks == 1 ? GASNET_PAGESIZE : 0));
  if (me != 0) segment = bind_new_segment(ep, NULL, 1);
  fill_through_pair(world, ep, GASNET_PAGESIZE);

  gex_Segment_Destroy(segment, 0);
  CHECK(gex_EP_QuerySegment(ep) == GEX_SEGMENT_INVALID);
  CHECK(gex_EP_PublishBoundSegment(world, &ep, 1, 0) == GASNET_OK);
  CHECK(gex_Segment_QueryBound(pair, 0, NULL, NULL, NULL) != 0);
  /* The client's memory needs no alignment, and is kept to the byte. */
  char memory[103] = {0};
  segment = bind_new_segment(ep, memory + 1, 101);
  fill_through_pair(world, ep, 101);
  gex_Segment_Destroy(segment, 0);
  CHECK(memory[0] == 0 && has_pattern(memory + 1, 101, (int)me) && memory[102] == 0);
}
