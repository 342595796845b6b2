/* Mistakes and hangs in a job of two ranks. The argument names the scene. */

#include <gasnet_coll.h>
#include <gasnet_mk.h>
#include <gasnet_ratomic.h>
#include <gasnet_vis.h>
#include <unistd.h>

#include "../check.h"

enum { kBytes = 4096, kPlain = 200, kPutting, kMedium };

static const char* scene;
static gex_Client_t client;
static gex_EP_t ep;
static gex_TM_t tm;
static gex_Segment_t segment;
/* Rank 0's segment. */
static char* far;
static uint64_t word;

static int is(const char* name) { return strcmp(scene, name) == 0; }
static void barrier(void) { gex_Event_Wait(gex_Coll_BarrierNB(tm, 0)); }
static void report(const char* mistake, int code) {
  printf("%s: %s\n", mistake, gasnet_ErrorName(code));
}

static void plain(gex_Token_t token) { word += token != NULL; }
static void medium(gex_Token_t token, void* payload, size_t bytes) {
  CHECK(token != NULL && is_all(payload, bytes, 0));
}
static void putting(gex_Token_t token) { gex_RMA_PutBlockingVal(tm, 0, far, token != NULL, 1, 0); }

static int register_one(gex_AM_Index_t index, gex_AM_Fn_t function, gex_Flags_t flags,
                        unsigned arguments) {
  gex_AM_Entry_t entry = {index, function, flags, arguments, NULL, "its_name"};
  return gex_EP_RegisterHandlers(ep, &entry, 1);
}

static void make_mistakes_with_codes(void) {
  const gex_Flags_t request = GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQUEST;
  gex_Segment_t other = NULL;
  gex_EP_t second = NULL;
  gex_MK_t kind = NULL;
  const gex_MK_Create_args_t cuda = {0, GEX_MK_CLASS_CUDA_UVA, {{0}}};
  report("second init", gex_Client_Init(&client, &ep, &tm, "AGAIN", NULL, NULL, 0));
  report("second attach", gex_Segment_Attach(&other, tm, kBytes));
  report("device kind", gex_MK_Create(&kind, client, &cuda, 0));
  report("no kind", gex_Segment_Create(&other, client, NULL, kBytes, GEX_MK_INVALID, 0));
  report("empty segment", gex_Segment_Create(&other, client, &word, 0, GEX_MK_HOST, 0));
  report("huge segment", gex_Segment_Create(&other, client, NULL, UINTPTR_MAX, GEX_MK_HOST, 0));
  report("second bind", gex_EP_BindSegment(ep, segment, 0));
  report("no capability", gex_EP_Create(&second, client, 0, 0));
  int code = GASNET_OK;
  while (code == GASNET_OK) code = gex_EP_Create(&second, client, GEX_EP_CAPABILITY_RMA, 0);
  report("many endpoints", code);
  report("reserved index", register_one(127, plain, request, 0));
  report("index twice", register_one(kPlain, plain, request, 0));
  report("no shape", register_one(0, plain, GEX_FLAG_AM_REQUEST, 0));
  report("many arguments", register_one(0, plain, request, 17));
  gex_System_SetVerboseErrors(0);
  report("unsaid", register_one(99, plain, request, 0));
}

static void make_transfer_mistake(void) {
  const ptrdiff_t back = -8, forth = 8;
  const size_t two = 2;
  uint64_t pair[2] = {0, 0};
  if (is("put_outside")) gex_RMA_PutBlocking(tm, 0, far + kBytes - 7, &word, 8, 0);
  if (is("no_rank")) gex_RMA_GetNBI(tm, &word, 2, far, 8, 0);
  if (is("no_team")) gex_RMA_GetNB(GEX_TM_INVALID, &word, 0, far, 8, 0);
  if (is("unbound")) gex_RMA_GetBlocking(gex_TM_Pair(ep, 3), &word, 0, far, 8, 0);
  if (is("offsets")) gex_RMA_PutBlocking(tm, 0, NULL, &word, 8, GEX_FLAG_PEER_SEG_OFFSET);
  if (is("group_for_event")) gex_RMA_PutNB(tm, 0, far, &word, 8, GEX_EVENT_GROUP, 0);
  if (is("wide_value")) gex_RMA_PutBlockingVal(tm, 0, far, 0, 9, 0);
  if (is("no_op")) gex_Event_Wait(GEX_EVENT_NO_OP);
  if (is("no_region")) gex_NBI_EndAccessRegion(0);
  if (is("wait_in_region")) gex_NBI_BeginAccessRegion(0), gex_NBI_Wait(GEX_EC_ALL, 0);
  if (is("stride_before"))
    gex_VIS_StridedPutBlocking(tm, 0, far, &back, pair, &forth, 8, &two, 1, 0);
  if (is("told_get")) {
    gex_VIS_SetPeerCompletionHandler(kPlain, NULL, 0, 0);
    gex_VIS_StridedGetBlocking(tm, pair, &forth, 0, far, &forth, 8, &two, 1, 0);
  }
}

static gex_AM_SrcDesc_t prepare(void) {
  return gex_AM_PrepareRequestMedium(tm, 0, NULL, 8, 8, NULL, 0, 0);
}

static void make_message_mistake(void) {
  if (is("big_medium")) gex_AM_RequestMedium0(tm, 0, kPlain, &word, 65537, GEX_EVENT_NOW, 0);
  if (is("deferred")) gex_AM_RequestMedium0(tm, 0, kPlain, &word, 8, GEX_EVENT_DEFER, 0);
  if (is("wrong_shape")) gex_AM_RequestShort1(tm, 0, kPlain, 0, 7);
  if (is("no_handler")) gex_AM_RequestShort0(gex_TM_Pair(ep, 2), 0, kPlain, 0);
  if (is("put_in_handler")) gex_AM_RequestShort0(tm, 0, kPutting, 0);
  if (is("nested_prepare")) prepare(), prepare();
  if (is("put_while_prepared")) prepare(), gex_RMA_PutBlocking(tm, 0, far, &word, 8, 0);
  if (is("commit_more")) gex_AM_CommitRequestMedium0(prepare(), kPlain, 9);
  if (is("commit_long")) gex_AM_CommitRequestLong0(prepare(), kPlain, 8, far);
  if (is("least_over_most")) gex_AM_PrepareRequestMedium(tm, 0, NULL, 9, 8, NULL, 0, 0);
}

static void make_atomic_mistake(void) {
  gex_AD_t ad = NULL;
  if (is("float_xor")) gex_AD_Create(&ad, tm, GEX_DT_DBL, GEX_OP_ADD | GEX_OP_FXOR, 0);
  gex_AD_Create(&ad, tm, GEX_DT_U64, GEX_OP_FADD, 0);
  if (is("other_operation")) gex_AD_OpNB_U64(ad, &word, 0, far, GEX_OP_FSUB, 1, 0, 0);
  if (is("other_type")) gex_AD_OpNBI_I64(ad, (int64_t*)&word, 0, far, GEX_OP_FADD, 1, 0, 0);
  if (is("unaligned")) gex_AD_OpNB_U64(ad, &word, 0, far + 4, GEX_OP_FADD, 1, 0, 0);
  if (is("no_result")) gex_AD_OpNB_U64(ad, NULL, 0, far, GEX_OP_FADD, 1, 0, 0);
  if (is("atomic_outside")) gex_AD_OpNB_U64(ad, &word, 0, far + kBytes, GEX_OP_FADD, 1, 0, 0);
  gex_AD_Destroy(ad);
}

static void make_team_mistake(void) {
  const gex_EP_Location_t twice[] = {{1, 0}, {1, 1}};
  gex_TM_t team = NULL;
  if (is("destroy_world")) gex_TM_Destroy(tm, NULL, 0);
  if (is("destroy_attached")) gex_Segment_Destroy(segment, 0);
  if (is("negative_color")) gex_TM_Split(&team, tm, -1, 0, NULL, 0, 0);
  if (is("member_twice")) gex_TM_Create(&team, 2, tm, twice, 2, NULL, 0, GEX_FLAG_TM_NO_SCRATCH);
  if (is("pair_barrier")) gex_Coll_BarrierNB(gex_TM_Pair(ep, 0), 0);
  if (is("no_root")) gex_Coll_BroadcastNB(tm, 2, &word, &word, 8, 0);
  if (is("wrong_size") || is("no_reduction") || is("no_function")) {
    gex_Coll_ReduceToAllNB(tm, &word, &word, GEX_DT_DBL, is("wrong_size") ? 4 : 8, 1,
                           is("no_function") ? GEX_OP_USER : GEX_OP_XOR, NULL, NULL, 0);
  }
}

static void add_outside_team(gex_Rank_t me) {
  gex_TM_t alone = NULL;
  gex_AD_t ad = NULL;
  gex_TM_Split(&alone, tm, (int)me, 0, NULL, 0, GEX_FLAG_TM_NO_SCRATCH);
  gex_AD_Create(&ad, alone, GEX_DT_U64, GEX_OP_INC, 0);
  gex_AD_OpNBI_U64(ad, NULL, 0, far, GEX_OP_INC, 0, 0, GEX_FLAG_RANK_IS_JOBRANK);
}

static void put_to_destroyed_segment(gex_Rank_t me) {
  gex_EP_t second = NULL;
  gex_Segment_t own = NULL;
  void* address = NULL;
  gex_EP_Create(&second, client, GEX_EP_CAPABILITY_RMA, 0);
  gex_Segment_Create(&own, client, NULL, kBytes, GEX_MK_HOST, 0);
  gex_EP_BindSegment(second, own, 0);
  gex_EP_PublishBoundSegment(tm, &second, 1, 0);
  gex_Segment_QueryBound(gex_TM_Pair(ep, 1), 0, &address, NULL, NULL);
  gex_Segment_Destroy(own, 0);
  barrier();
  if (me == 1) gex_RMA_PutBlocking(gex_TM_Pair(ep, 1), 0, address, &word, 8, 0);
}

/* Rank 0 stays out of GASNet until rank 1 has been refused. */
static void fill_queues(gex_Rank_t me, size_t bytes) {
  static const char payload[65536];
  /* A busy sender gets a ring. */
  for (int sent = 0; me == 1 && sent < 1000; ++sent) gex_AM_RequestShort0(tm, 0, kPlain, 0);
  GASNET_BLOCKUNTIL(me == 1 || word == 1000);
  barrier();
  while (me == 0 && access("refused", F_OK) != 0) nap_ms(1);
  if (me == 0) return;
  int sent = 0;
  while (gex_AM_RequestMedium0(tm, 0, kMedium, payload, bytes, GEX_EVENT_NOW, GEX_FLAG_IMMEDIATE) ==
         0) {
    CHECK(++sent < 10000000);
  }
  printf("refused after %d\n", sent);
  CHECK(fclose(fopen("refused", "w")) == 0);
}

/* As a coarray runtime names it, and may wait. */
void prif_sync_all(void);
__attribute__((noinline)) void prif_sync_all(void) {
  gex_Event_t event = gex_Coll_BarrierNB(tm, 0);
  while (gex_Event_Test(event) != GASNET_OK) gasnet_AMPoll();
}

/* Rank 0 waits for rank 1, which polls for a message that never comes. */
static void hang(gex_Rank_t me) {
  for (int put = 0; put < 5; ++put) gex_RMA_PutBlocking(tm, 0, far + 8, &word, 8, 0);
  puts("is ready");
  fflush(stdout);
  if (me == 0 && is("hang_in_runtime")) prif_sync_all();
  if (me == 0) barrier();
  while (word == 0) gasnet_AMPoll();
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  scene = argv[1];
  if (is("before_init")) gex_System_QueryJobRank();
  if (gex_Client_Init(&client, &ep, &tm, "SCENES", &argc, &argv, 0) != GASNET_OK) return 1;
  const gex_Rank_t me = gex_TM_QueryRank(tm);
  CHECK(register_one(kPlain, plain, GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQUEST, 0) == GASNET_OK);
  CHECK(register_one(kPutting, putting, GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQUEST, 0) == GASNET_OK);
  CHECK(register_one(kMedium, medium, GEX_FLAG_AM_MEDIUM | GEX_FLAG_AM_REQUEST, 0) == GASNET_OK);
  CHECK(gex_Segment_Attach(&segment, tm, kBytes) == GASNET_OK);
  CHECK(gex_Segment_QueryBound(tm, 0, (void**)&far, NULL, NULL) == 0);

  if (is("hang") || is("hang_in_runtime")) hang(me);
  if (is("full")) fill_queues(me, strtoul(argv[2], NULL, 10));
  if (is("outside_team")) add_outside_team(me);
  if (is("destroyed")) put_to_destroyed_segment(me);
  if (me == 1) {
    if (is("codes")) make_mistakes_with_codes();
    make_transfer_mistake();
    make_message_mistake();
    make_atomic_mistake();
    make_team_mistake();
  }
  barrier();
  gasnet_exit(0);
}
