/* Attaches, checks what a node can ask about its job, and runs the rest of the suite. The argument
 * is the number of supernodes. */

#include <unistd.h>

#include "suite.h"

enum { kMaxNodes = 16 };

gasnet_node_t me, nodes, next, previous;
static gasnet_seginfo_t segments[kMaxNodes];

char* at(gasnet_node_t node, size_t offset) { return (char*)segments[node].addr + offset; }

void barrier(void) { CHECK(gasnet_barrier(0, GASNET_BARRIERFLAG_UNNAMED) == GASNET_OK); }

static int arrivals;
static void count_arrival(gasnet_token_t token) { arrivals += token != NULL; }

static int sum;
static void add_three(gasnet_token_t token, gasnet_handlerarg_t a, gasnet_handlerarg_t b,
                      gasnet_handlerarg_t c) {
  sum += token != NULL ? 100 * a + 10 * b + c : 0;
}

/* Answers in the form that the payload's one byte names. */
static void answer(gasnet_token_t token, void* payload, size_t bytes, gasnet_handlerarg_t value) {
  gasnet_node_t source = 0;
  CHECK(bytes == 1 && gasnet_AMGetMsgSource(token, &source) == GASNET_OK);
  const char form = *(char*)payload;
  if (form == 's') CHECK(gasnet_AMReplyShort(token, 240, 3, 0, 0, value) == GASNET_OK);
  if (form == 'm') CHECK(gasnet_AMReplyMedium(token, 241, "!", 1, 1, value) == GASNET_OK);
  if (form == 'l')
    CHECK(gasnet_AMReplyLong(token, 241, "!", 1, at(source, 9), 1, value) == GASNET_OK);
  if (form == '!') sum += value;
}

static void test_counted_arguments(void) {
  CHECK(gasnet_AMRequestShort(next, 240, 3, 1, 2, 3) == GASNET_OK);
  CHECK(gasnet_AMRequestMedium(next, 241, "s", 1, 1, 1000) == GASNET_OK);
  CHECK(gasnet_AMRequestLong(next, 241, "m", 1, at(next, 7), 1, 20000) == GASNET_OK);
  CHECK(gasnet_AMRequestLongAsync(next, 241, "l", 1, at(next, 8), 1, 300000) == GASNET_OK);
  GASNET_BLOCKUNTIL(sum == 321123);
  CHECK(memcmp(at(me, 9), "!", 1) == 0);
  barrier();
  /* A request to the node itself is handled at once. */
  CHECK(gasnet_AMRequestShort3(me, 240, 0, 0, 1) == GASNET_OK && sum == 321124);
}

static uintptr_t segment_bytes(gasnet_node_t node) {
  return kSegmentBytes + node * GASNET_PAGESIZE;
}

static void attach(void) {
  gasnet_handlerentry_t table[128] = {{0, count_arrival},
                                      {255, count_arrival},
                                      {0, count_arrival},
                                      {240, add_three},
                                      {241, answer}};
  gasnet_handlerentry_t* end = add_thread_handlers(add_message_handlers(table + 5));
  /* The nodes' tables need not be the same. */
  if (me == 0) *end++ = (gasnet_handlerentry_t){250, count_arrival};
  CHECK(gasnet_attach(table, (int)(end - table), segment_bytes(me), 0) == GASNET_OK);
  CHECK(table[0].index == 254 && table[1].index == 255 && table[2].index == 253);

  CHECK(gasnet_AMRequestShort0(next, table[0].index) == GASNET_OK);
  CHECK(gasnet_AMRequestShort0(0, 250) == GASNET_OK);
  GASNET_BLOCKUNTIL(arrivals == (me == 0 ? 1 + (int)nodes : 1));
}

static void test_segment_info(void) {
  gasnet_seginfo_t few[2] = {{NULL, 7}, {NULL, 7}};
  CHECK(gasnet_getSegmentInfo(few, 1) == GASNET_OK);
  CHECK(few[0].size == segment_bytes(0) && few[1].size == 7);

  CHECK(gasnet_getSegmentInfo(segments, kMaxNodes) == GASNET_OK);
  for (gasnet_node_t node = 0; node < kMaxNodes; ++node) {
    CHECK(segments[node].size == (node < nodes ? segment_bytes(node) : 0));
    CHECK((uintptr_t)segments[node].addr % GASNET_PAGESIZE == 0);
  }
}

static void test_node_info(gasnet_node_t supernodes) {
  gasnet_nodeinfo_t info[kMaxNodes];
  CHECK(gasnet_getNodeInfo(info, (int)nodes) == GASNET_OK);
  CHECK(info[0].host == 0 && info[0].supernode == 0 && info[me].offset == 0);
  CHECK(info[nodes - 1].supernode == supernodes - 1);
  *at(me, 0) = (char)(me + 1);
  barrier();
  for (gasnet_node_t node = 0; node < nodes; ++node) {
    if (info[node].supernode != info[me].supernode) continue;
    CHECK(info[node].host == info[me].host);
    CHECK(*(char*)((uintptr_t)at(node, 0) + info[node].offset) == (char)(node + 1));
  }
  barrier();
}

static void test_environment(void) {
  CHECK(strcmp(gasnet_getenv("FARSIDE_RANK"), "0") == 0);
  CHECK(strcmp(gasnet_getenv("SUITE_TEXT"), "a=b c") == 0);
  CHECK(gasnet_getenv("SUITE_TEX") == NULL && gasnet_getenv("SUITE_TEXTS") == NULL);
  CHECK(gasnet_getenv("FARSIDE_TOKEN") == NULL);
}

static void test_constants(void) {
  CHECK(strcmp(gasnet_ErrorName(GASNET_OK), "GASNET_OK") == 0);
#define NAMED(code) CHECK(strcmp(gasnet_ErrorName(code), #code) == 0 && *gasnet_ErrorDesc(code))
  NAMED(GASNET_ERR_RESOURCE);
  NAMED(GASNET_ERR_BAD_ARG);
  NAMED(GASNET_ERR_NOT_INIT);
  NAMED(GASNET_ERR_BARRIER_MISMATCH);
  NAMED(GASNET_ERR_NOT_READY);
  CHECK(strstr(gasnet_ErrorName(-5), "unknown") != NULL);
  CHECK(SIZEOF_GASNET_REGISTER_VALUE_T == sizeof(gasnet_register_value_t));
}

int main(int argc, char** argv) {
  CHECK(gasnet_init(&argc, &argv) == GASNET_OK && argc == 2);
  me = gasnet_mynode();
  nodes = gasnet_nodes();
  CHECK(me < nodes && nodes <= kMaxNodes);
  next = (me + 1) % nodes;
  previous = (me + nodes - 1) % nodes;
  CHECK(gasnet_getMaxLocalSegmentSize() % GASNET_PAGESIZE == 0);
  CHECK(gasnet_getMaxGlobalSegmentSize() <= gasnet_getMaxLocalSegmentSize());
  CHECK(gasnet_getMaxGlobalSegmentSize() >= segment_bytes(nodes));
  test_environment();
  test_constants();
  gasnet_nodeinfo_t early = {1, 1, 1};
  CHECK(gasnet_getNodeInfo(&early, 1) == GASNET_OK && early.supernode == 0 && early.offset == 0);

  attach();
  test_segment_info();
  const int supernodes = (int)strtol(argv[1], NULL, 10);
  test_node_info((gasnet_node_t)supernodes);
  test_counted_arguments();
  test_messages(supernodes);
  test_transfers();
  test_vis();
  test_barriers();
  test_collectives();
  test_threads();

  barrier();
  printf("passed under %s\n", GASNET_CONFIG_STRING);
  gasnet_exit(0);
}
