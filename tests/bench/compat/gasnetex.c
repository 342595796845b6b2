/* The work of `farside bench` through gasnetex.h. It builds against GASNet-EX too. */

#include <gasnet_coll.h>
#include <gasnet_ratomic.h>
#include <gasnet_vis.h>
#include <gasnetex.h>

#include "../peers/measure.h"

enum { kEcho = 128, kAnswer, kAdd, kLargeBytes = 4 << 20, kRowBytes = 512 * sizeof(double) };

static gex_TM_t world;
static gex_AD_t integers;
static gex_AD_t doubles;
static void* landing;
static char* large;
static long answers;
static long sum;

static void synchronize(void) { gex_Event_Wait(gex_Coll_BarrierNB(world, 0)); }

static int verdict_of_rank_0(int verdict) {
  gex_Event_Wait(gex_Coll_BroadcastNB(world, 0, &verdict, &verdict, sizeof verdict, 0));
  return verdict;
}

static void on_echo(gex_Token_t token, gex_AM_Arg_t low, gex_AM_Arg_t high) {
  gex_AM_ReplyShort2(token, kAnswer, 0, low, high);
}

static void on_add(gex_Token_t token, gex_AM_Arg_t low, gex_AM_Arg_t high) {
  (void)token;
  sum += low + high;
}

static void on_answer(gex_Token_t token, gex_AM_Arg_t low, gex_AM_Arg_t high) {
  on_add(token, low, high);
  ++answers;
}

static void request_reply(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    const long before = answers;
    gex_AM_RequestShort2(world, target, kEcho, 0, (int)turn, 0);
    GASNET_BLOCKUNTIL(answers != before);
  }
}

static void flood(long count) {
  if (rank != 0) return;
  for (long turn = 1; turn < count; ++turn)
    gex_AM_RequestShort2(world, target, kAdd, 0, (int)turn, 0);
  request_reply(1);
}

static void barrier(long count) {
  for (long turn = 0; turn < count; ++turn) synchronize();
}

static void all_reduce(long count) {
  for (double value = 0; count > 0; --count) {
    gex_Event_Wait(gex_Coll_ReduceToAllNB(world, &value, &value, GEX_DT_DBL, sizeof value, 1,
                                          GEX_OP_ADD, NULL, NULL, 0));
  }
}

static void put_flush(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn)
    gex_RMA_PutBlockingVal(world, target, landing, turn, 8, 0);
}

static void put_large(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    gex_RMA_PutBlocking(world, target, landing, large, kLargeBytes, 0);
  }
}

static void fetch_add(long count) {
  int64_t earlier = 0;
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    gex_Event_Wait(gex_AD_OpNB_I64(integers, &earlier, target, landing, GEX_OP_FADD, 1, 0, 0));
  }
  sum += earlier;
}

static void add_doubles(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    gex_AD_OpNBI_DBL(doubles, NULL, target, (double*)landing + 8, GEX_OP_ADD, 1, 0, 0);
  }
  gex_NBI_Wait(GEX_EC_RMW, 0);
}

/* `rows` by `columns` doubles of a matrix, from or to a dense buffer. */
static void move_patch(long count, int puts, size_t rows, size_t columns) {
  const ptrdiff_t remote = kRowBytes;
  const ptrdiff_t local = (ptrdiff_t)(columns * sizeof(double));
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    puts ? gex_VIS_StridedPutBlocking(world, target, landing, &remote, large, &local, local, &rows,
                                      1, 0)
         : gex_VIS_StridedGetBlocking(world, large, &local, target, landing, &remote, local, &rows,
                                      1, 0);
  }
}

/* 8 by 8 by 8 doubles of a cube. */
static void get_cube(long count) {
  const ptrdiff_t remote[] = {32 * sizeof(double), 32 * 33 * sizeof(double)};
  const ptrdiff_t local[] = {8 * sizeof(double), 64 * sizeof(double)};
  const size_t counts[] = {8, 8};
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    gex_VIS_StridedGetBlocking(world, large, local, target, landing, remote, local[0], counts, 2,
                               0);
  }
}

static void get_4(long count) { move_patch(count, 0, 4, 4); }
static void get_16(long count) { move_patch(count, 0, 16, 16); }
static void get_256(long count) { move_patch(count, 0, 256, 256); }
static void put_16(long count) { move_patch(count, 1, 16, 16); }
static void put_256(long count) { move_patch(count, 1, 256, 256); }
static void get_column(long count) { move_patch(count, 0, 64, 1); }

int main(int argc, char** argv) {
  const gex_Flags_t request = GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQUEST;
  gex_AM_Entry_t handlers[] = {
      {kEcho, on_echo, request, 2, NULL, NULL},
      {kAnswer, on_answer, GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REPLY, 2, NULL, NULL},
      {kAdd, on_add, request, 2, NULL, NULL}};
  gex_Client_t client;
  gex_EP_t endpoint;
  gex_Segment_t segment;
  gex_Client_Init(&client, &endpoint, &world, "BENCH", &argc, &argv, 0);
  start_measuring((int)gex_TM_QueryRank(world), (int)gex_TM_QuerySize(world), argv);
  gex_EP_RegisterHandlers(endpoint, handlers, 3);
  if (gex_Segment_Attach(&segment, world, kLargeBytes) != GASNET_OK) gasnet_exit(1);
  gex_Event_Wait(gex_EP_QueryBoundSegmentNB(world, target, &landing, NULL, NULL, 0));
  gex_AD_Create(&integers, world, GEX_DT_I64, GEX_OP_FADD, 0);
  gex_AD_Create(&doubles, world, GEX_DT_DBL, GEX_OP_ADD, 0);
  memset(gex_Segment_QueryAddr(segment), 0, kLargeBytes);
  large = memset(malloc(kLargeBytes), 'x', kLargeBytes);

  measure("request_reply", request_reply);
  measure("flood", flood);
  measure("barrier", barrier);
  measure("all_reduce", all_reduce);
  measure("fetch_add", fetch_add);
  measure("add_doubles", add_doubles);
  measure("put_flush", put_flush);
  measure("put_4m", put_large);
  measure("get_4", get_4);
  measure("get_16", get_16);
  measure("get_256", get_256);
  measure("put_16", put_16);
  measure("put_256", put_256);
  measure("get_column", get_column);
  measure("get_cube", get_cube);
  synchronize();
  gasnet_exit(0);
}
