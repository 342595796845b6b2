/* The work of `farside bench` through gasnet.h. */

#include <gasnet.h>

#include "../peers/measure.h"

enum { kEcho = 128, kAnswer, kAdd, kLargeBytes = 4 << 20 };

static void* landing;
static char* large;
static long answers;
static long sum;

static void synchronize(void) { gasnet_barrier(0, GASNET_BARRIERFLAG_UNNAMED); }

static int verdict_of_rank_0(int verdict) {
  gasnet_barrier(verdict, rank == 0 ? 0 : GASNET_BARRIERFLAG_ANONYMOUS);
  gasnet_barrier_result(&verdict);
  return verdict;
}

static void on_echo(gasnet_token_t token, gasnet_handlerarg_t low, gasnet_handlerarg_t high) {
  gasnet_AMReplyShort2(token, kAnswer, low, high);
}

static void on_add(gasnet_token_t token, gasnet_handlerarg_t low, gasnet_handlerarg_t high) {
  (void)token;
  sum += low + high;
}

static void on_answer(gasnet_token_t token, gasnet_handlerarg_t low, gasnet_handlerarg_t high) {
  on_add(token, low, high);
  ++answers;
}

static void request_reply(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    const long before = answers;
    gasnet_AMRequestShort2(target, kEcho, (int)turn, 0);
    GASNET_BLOCKUNTIL(answers != before);
  }
}

static void flood(long count) {
  if (rank != 0) return;
  for (long turn = 1; turn < count; ++turn) gasnet_AMRequestShort2(target, kAdd, (int)turn, 0);
  request_reply(1);
}

static void barrier(long count) {
  for (long turn = 0; turn < count; ++turn) synchronize();
}

static void put_flush(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn) gasnet_put(target, landing, &turn, 8);
}

static void put_large(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    gasnet_put_bulk(target, landing, large, kLargeBytes);
  }
}

int main(int argc, char** argv) {
  gasnet_handlerentry_t handlers[] = {{kEcho, on_echo}, {kAnswer, on_answer}, {kAdd, on_add}};
  gasnet_init(&argc, &argv);
  if (gasnet_attach(handlers, 3, kLargeBytes, 0) != GASNET_OK) gasnet_exit(1);
  start_measuring((int)gasnet_mynode(), (int)gasnet_nodes(), argv);
  gasnet_seginfo_t segments[target + 1];
  gasnet_getSegmentInfo(segments, target + 1);
  landing = segments[target].addr;
  memset(segments[rank].addr, 1, kLargeBytes);
  large = memset(malloc(kLargeBytes), 'x', kLargeBytes);

  measure("request_reply", request_reply);
  measure("flood", flood);
  measure("barrier", barrier);
  measure("put_flush", put_flush);
  measure("put_4m", put_large);
  synchronize();
  gasnet_exit(0);
}
