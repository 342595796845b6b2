/* Checks what a rank can ask about its job, and runs the rest of the suite on three teams. The
 * argument is the number of neighbourhoods. */

#include <fenv.h>
#include <gasnet.h>
#include <gasnet_mk.h>

#include "suite.h"

gex_Client_t client;
gex_Rank_t me, ranks;

void barrier(gex_TM_t tm) { gex_Event_Wait(gex_Coll_BarrierNB(tm, 0)); }

static char* segment_of(gex_TM_t tm, gex_Rank_t rank) {
  void* address = NULL;
  uintptr_t size = 0;
  gex_Event_Wait(gex_EP_QueryBoundSegmentNB(tm, rank, &address, NULL, &size, 0));
  CHECK(size == kSegmentBytes);
  return address;
}

Ring ring_of(gex_TM_t tm) {
  const gex_Rank_t rank = gex_TM_QueryRank(tm), size = gex_TM_QuerySize(tm);
  Ring ring = {tm, rank, size, (rank + 1) % size, (rank + size - 1) % size};
  ring.own = segment_of(tm, rank);
  ring.at_next = segment_of(tm, ring.next);
  ring.at_previous = segment_of(tm, ring.previous);
  ring.at_first = segment_of(tm, 0);
  return ring;
}

static void test_client(gex_EP_t ep, gex_TM_t world) {
  CHECK(strcmp(gex_Client_QueryName(client), "SUITE") == 0);
  CHECK(gex_Client_QueryFlags(client) == (GEX_FLAG_USES_GASNET1 | GEX_FLAG_DEFER_THREADS));
  CHECK(gex_Client_QueryCData(client) == NULL);
  gex_Client_SetCData(client, &me);
  CHECK(gex_Client_QueryCData(client) == &me);
  CHECK(gex_EP_QueryClient(ep) == client && gex_EP_QueryIndex(ep) == 0);
  CHECK(gex_TM_QueryClient(world) == client && gex_TM_QueryEP(world) == ep);
  CHECK(gex_TM_QueryRank(world) == me && gex_TM_QuerySize(world) == ranks);

  unsigned threads = 1;
  const gex_ProgressThreadInfo_t* info = NULL;
  CHECK(gex_System_QueryProgressThreads(client, &threads, &info, 0) == GASNET_OK && threads == 0);
}

static void test_attach(gex_EP_t ep, gex_TM_t world) {
  gex_Segment_t segment = GEX_SEGMENT_INVALID;
  CHECK(gex_EP_QuerySegment(ep) == GEX_SEGMENT_INVALID);
  CHECK(gex_Segment_QueryBound(world, me, NULL, NULL, NULL) != 0);
  CHECK(gex_Segment_Attach(&segment, world, kSegmentBytes - 100) == GASNET_OK);
  CHECK(gex_EP_QuerySegment(ep) == segment && gex_Segment_QueryClient(segment) == client);
  CHECK(gex_Segment_QuerySize(segment) == kSegmentBytes);
  CHECK(gex_Segment_QueryAddr(segment) == segment_of(world, me));
  gex_Segment_SetCData(segment, &ranks);
  CHECK(gex_Segment_QueryCData(segment) == &ranks);
}

static int has_rank(gex_RankInfo_t* info, gex_Rank_t count, gex_Rank_t rank) {
  for (gex_Rank_t at = 0; at < count; ++at) {
    CHECK(at == 0 || info[at - 1].gex_jobrank < info[at].gex_jobrank);
    if (info[at].gex_jobrank == rank) return 1;
  }
  return 0;
}

static void test_neighbourhood(gex_TM_t world, gex_Rank_t expected) {
  gex_RankInfo_t *near = NULL, *host = NULL;
  gex_Rank_t near_count = 0, near_index = 0, host_count = 0, host_index = 0;
  gex_System_QueryNbrhdInfo(&near, &near_count, &near_index);
  gex_System_QueryHostInfo(&host, &host_count, &host_index);
  gex_System_QueryNbrhdInfo(NULL, NULL, NULL);
  CHECK(near_count == ranks / expected);
  CHECK(near[near_index].gex_jobrank == me && host[host_index].gex_jobrank == me);

  gex_Rank_t neighbourhoods = 0, own = 0, hosts = 0, own_host = 0;
  gex_System_QueryMyPosition(&neighbourhoods, &own, &hosts, &own_host);
  CHECK(neighbourhoods == expected && own == me / near_count);
  CHECK(hosts == ranks / host_count && own_host == me / host_count);

  *segment_of(world, me) = (char)(me + 1);
  barrier(world);
  for (gex_Rank_t rank = 0; rank < ranks; ++rank) {
    void* mapped = &rank;
    CHECK(gex_Segment_QueryBound(world, rank, NULL, &mapped, NULL) == 0);
    CHECK((mapped != NULL) == has_rank(near, near_count, rank));
    if (mapped != NULL)
      CHECK(*(char*)mapped == (char)(rank + 1) && has_rank(host, host_count, rank));
  }
  barrier(world);
}

static gex_Rank_t old_source = GEX_RANK_INVALID;
static void note_source(gasnet_token_t token) {
  CHECK(gasnet_AMGetMsgSource(token, &old_source) == GASNET_OK);
}

static void test_both_apis(Ring ring) {
  gex_Client_t its_client = NULL;
  gex_EP_t ep = NULL;
  gex_TM_t tm = NULL;
  gex_Segment_t segment = NULL;
  gasnet_QueryGexObjects(&its_client, &ep, &tm, &segment);
  CHECK(its_client == client && tm == ring.tm && segment == gex_EP_QuerySegment(ep));
  CHECK(gasnet_mynode() == me && gasnet_nodes() == ranks);
  gasnet_seginfo_t segments[kMaxRanks];
  CHECK(gasnet_getSegmentInfo(segments, (int)ranks) == GASNET_OK);
  CHECK(segments[ring.next].addr == ring.at_next);

  gex_AM_Entry_t entry = {0, note_source, GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQUEST, 0, NULL, NULL};
  CHECK(gex_EP_RegisterHandlers(ep, &entry, 1) == GASNET_OK && entry.gex_index == 255);
  CHECK(gasnet_barrier(0, GASNET_BARRIERFLAG_UNNAMED) == GASNET_OK);
  /* A handle is an event, and both have the same implicit operations. */
  gex_Event_Wait(gasnet_put_nb_val(ring.next, ring.at_next, 100 + me, 4));
  gex_RMA_PutNBIVal(ring.tm, ring.next, ring.at_next + 4, 200 + me, 4, 0);
  gasnet_wait_syncnbi_puts();
  CHECK(gasnet_AMRequestShort0(ring.next, entry.gex_index) == GASNET_OK);
  GASNET_BLOCKUNTIL(old_source == ring.previous);
  const uint32_t* words = (uint32_t*)ring.own;
  CHECK(words[0] == 100 + ring.previous && words[1] == 200 + ring.previous);
  barrier(ring.tm);
}

static void test_names(void) {
  char text[64];
  CHECK(gasnett_format_dt(text, GEX_DT_I32 | GEX_DT_DBL) == sizeof "GEX_DT_I32|GEX_DT_DBL");
  CHECK(strcmp(text, "GEX_DT_I32|GEX_DT_DBL") == 0);
  gasnett_format_op(text, GEX_OP_SET | GEX_OP_FCAS | GEX_OP_GET);
  CHECK(strcmp(text, "GEX_OP_SET|GEX_OP_FCAS|GEX_OP_GET") == 0);
  CHECK(gasnett_format_ti(NULL, GEX_TI_EP) == sizeof "GEX_TI_EP");
}

static void test_on(gex_TM_t tm) {
  const Ring ring = ring_of(tm);
  test_transfers(ring);
  test_messages(ring);
  test_atomics(ring);
  test_vis(ring);
  test_collectives(ring);
  test_threads(ring);
}

int main(int argc, char** argv) {
  gex_EP_t ep = GEX_EP_INVALID;
  gex_TM_t world = GEX_TM_INVALID;
  CHECK(gex_Client_Init(&client, &ep, &world, "SUITE", &argc, &argv,
                        GEX_FLAG_USES_GASNET1 | GEX_FLAG_DEFER_THREADS) == GASNET_OK);
  me = gex_System_QueryJobRank();
  ranks = gex_System_QueryJobSize();
  CHECK(argc == 2 && me < ranks && ranks <= kMaxRanks);
  test_client(ep, world);
  register_message_handlers(ep);
  register_vis_handlers(ep);
  test_attach(ep, world);
  /* A Fortran program reports those that are set when it stops. */
  CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);

  test_neighbourhood(world, (gex_Rank_t)strtol(argv[1], NULL, 10));
  test_both_apis(ring_of(world));
  test_names();
  test_teams(world);
  test_on(world);
  gex_TM_t half = GEX_TM_INVALID;
  gex_TM_Split(&half, world, (int)me % 2, -(int)me, NULL, 0, GEX_FLAG_TM_NO_SCRATCH);
  test_on(half);
  test_on(make_team_of_new_endpoints(world));
  test_endpoints(world);

  barrier(world);
  printf("passed under %s\n", GASNET_CONFIG_STRING);
  gasnet_exit(0);
}
