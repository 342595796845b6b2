/* Barriers, broadcasts and reductions, many at a time. */

#include <gasnet_coll.h>
#include <gasnet_ratomic.h>

#include "suite.h"

enum { kInFlight = 300 };

/* A barrier does not wait for the others to start it, and does not end before they have. */
static void test_barrier(Ring ring) {
  if (ring.size == 1) return;
  gex_AD_t ad = GEX_AD_INVALID;
  gex_AD_Create(&ad, ring.tm, GEX_DT_U32, GEX_OP_GET | GEX_OP_SET, 0);
  memset(ring.own, 0, 4);
  barrier(ring.tm);
  if (ring.rank == 0) {
    gex_Event_t event = gex_Coll_BarrierNB(ring.tm, 0);
    for (int poll = 0; poll < 100; ++poll) gasnet_AMPoll();
    CHECK(gex_Event_Test(event) == GASNET_ERR_NOT_READY);
    gex_Event_Wait(gex_AD_OpNB_U32(ad, NULL, 0, ring.own, GEX_OP_SET, 1, 0, 0));
    while (gex_Event_Test(event) != GASNET_OK) gasnet_AMPoll();
  } else {
    for (uint32_t may_start = 0; !may_start; gasnet_AMPoll()) {
      gex_Event_Wait(gex_AD_OpNB_U32(ad, &may_start, 0, ring.at_first, GEX_OP_GET, 0, 0, 0));
    }
    barrier(ring.tm);
  }
  gex_AD_Destroy(ad);
}

static void test_many_in_flight(Ring ring) {
  static gex_Event_t events[kInFlight];
  static int64_t sources[kInFlight], results[kInFlight];
  for (int at = 0; at < kInFlight; ++at) {
    const gex_Rank_t root = (gex_Rank_t)at / 4 % ring.size;
    int64_t *const source = &sources[at], *const result = &results[at];
    *source = 1000 * at + (int64_t)ring.rank;
    *result = -1;
    events[at] = at % 4 == 0   ? gex_Coll_BarrierNB(ring.tm, 0)
                 : at % 4 == 1 ? gex_Coll_BroadcastNB(ring.tm, root, result, source, 8, 0)
                 : at % 4 == 2 ? gex_Coll_ReduceToAllNB(ring.tm, result, source, GEX_DT_I64, 8, 1,
                                                        GEX_OP_MAX, NULL, NULL, 0)
                               : gex_Coll_ReduceToOneNB(ring.tm, root, result, source, GEX_DT_I64,
                                                        8, 1, GEX_OP_MIN, NULL, NULL, 0);
  }
  /* The ranks wait in different orders. */
  if (ring.rank % 2 == 0) gex_Event_WaitAll(events, kInFlight, 0);
  for (int at = kInFlight; at-- > 0;) {
    gex_Event_Wait(events[at]);
    const int64_t root = at / 4 % ring.size, base = (int64_t)1000 * at;
    const int64_t expected[] = {-1, base + root, base + ring.size - 1,
                                root == ring.rank ? base : -1};
    CHECK(results[at] == expected[at % 4]);
  }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `Value` is a type. */
#define TEST_BUILT_INS(DT, Value)                                                                \
  for (gex_OP_t op = GEX_DT_##DT < GEX_DT_FLT ? GEX_OP_AND : GEX_OP_ADD; op <= GEX_OP_MAX;       \
       op *= 2) {                                                                                \
    if (op == GEX_OP_SUB) continue;                                                              \
    Value value = (Value)((int)ring.rank * 3 - 2), expected = (Value)-2;                         \
    for (int rank = 1; rank < (int)ring.size; ++rank) {                                          \
      const Value other = (Value)(rank * 3 - 2);                                                 \
      expected = op == GEX_OP_ADD    ? expected + other                                          \
                 : op == GEX_OP_MULT ? expected * other                                          \
                 : op == GEX_OP_MIN  ? (other < expected ? other : expected)                     \
                 : op == GEX_OP_MAX  ? (other > expected ? other : expected)                     \
                                     : (Value)bitwise(op, (int64_t)expected, (int64_t)other);     \
    }                                                                                            \
    gex_Event_Wait(gex_Coll_ReduceToAllNB(ring.tm, &value, &value, GEX_DT_##DT, sizeof value, 1, \
                                          op, NULL, NULL, 0));                                   \
    CHECK(value == expected);                                                                    \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

static int64_t bitwise(gex_OP_t op, int64_t left, int64_t right) {
  return op == GEX_OP_AND ? left & right : op == GEX_OP_OR ? left | right : left ^ right;
}

static void test_built_ins(Ring ring) {
  TEST_BUILT_INS(I32, int32_t)
  TEST_BUILT_INS(U32, uint32_t)
  TEST_BUILT_INS(I64, int64_t)
  TEST_BUILT_INS(U64, uint64_t)
  TEST_BUILT_INS(FLT, float)
  TEST_BUILT_INS(DBL, double)
}

typedef char Word[kMaxRanks + 3];

static void prepend(const void* left, void* right, size_t count, const void* cdata) {
  CHECK(cdata == &me);
  for (size_t at = 0; at < count; ++at) {
    const char* const head = ((const Word*)left)[at];
    char* const tail = ((Word*)right)[at];
    Word both = {0};
    CHECK(snprintf(both, sizeof both, "%s%s", head, tail) <= kMaxRanks);
    memcpy(tail, both, sizeof both);
  }
}

static void test_users_type(Ring ring) {
  enum { kWords = 9000 };
  static Word own[kWords], all[kWords], at_root[kWords];
  for (int at = 0; at < kWords; ++at) own[at][0] = (char)('a' + (at + ring.rank) % 26);
  const gex_Rank_t root = ring.size / 2;
  gex_Event_t events[] = {gex_Coll_ReduceToAllNB(ring.tm, all, own, GEX_DT_USER, sizeof(Word),
                                                 kWords, GEX_OP_USER_NC, prepend, &me, 0),
                          NULL};
  events[1] =
      gex_Coll_ReduceToOneNB(ring.tm, root, ring.rank == root ? at_root : NULL, own, GEX_DT_USER,
                             sizeof(Word), kWords, GEX_OP_USER_NC, prepend, &me, 0);
  gex_Event_WaitAll(events, 2, 0);
  for (int at = 0; at < kWords; ++at) {
    for (gex_Rank_t rank = 0; rank < ring.size; ++rank)
      CHECK(all[at][rank] == (char)('a' + (at + rank) % 26));
    CHECK(ring.rank != root || strcmp(at_root[at], all[at]) == 0);
  }
}

static void test_large_broadcast(Ring ring) {
  const gex_Rank_t root = ring.size - 1;
  fill_pattern(ring.own, 1000003, (int)ring.rank);
  gex_Event_Wait(gex_Coll_BroadcastNB(ring.tm, root, ring.own, ring.own, 1000003, 0));
  CHECK(has_pattern(ring.own, 1000003, (int)root));
}

void test_collectives(Ring ring) {
  test_barrier(ring);
  test_many_in_flight(ring);
  test_built_ins(ring);
  test_users_type(ring);
  test_large_broadcast(ring);
  barrier(ring.tm);
}
