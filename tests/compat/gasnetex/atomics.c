/* Every remote atomic on every type. */

#include <gasnet_ratomic.h>

#include "suite.h"

enum { kBitwise = GEX_OP_AND | GEX_OP_OR | GEX_OP_XOR, kUpdates = 2 * GEX_OP_CAS - 1 };
enum { kIncrements = 200 };

/* One operation, and the word after it. The one before has left what it fetches. */
typedef struct {
  gex_OP_t op;
  int first, second, after;
} Step;
static const Step kSteps[] = {
    {GEX_OP_SET, 12, 0, 12}, {GEX_OP_ADD, 5, 0, 17},  {GEX_OP_SUB, 7, 0, 10},
    {GEX_OP_MULT, 3, 0, 30}, {GEX_OP_INC, 9, 9, 31},  {GEX_OP_DEC, 9, 9, 30},
    {GEX_OP_MIN, 40, 0, 30}, {GEX_OP_MIN, 21, 0, 21}, {GEX_OP_MAX, 3, 0, 21},
    {GEX_OP_MAX, 22, 0, 22}, {GEX_OP_CAS, 21, 5, 22}, {GEX_OP_CAS, 22, 6, 6},
    {GEX_OP_OR, 9, 0, 15},   {GEX_OP_AND, 28, 0, 12}, {GEX_OP_XOR, 6, 0, 10}};

/* NOLINTBEGIN(bugprone-macro-parentheses): `Value` is a type. */
#define DEFINE_TEST(DT, Value)                                                                     \
  static Value apply_##DT(gex_AD_t ad, Ring ring, int implicit, gex_OP_t op, Value a, Value b) {   \
    Value earlier = 99;                                                                            \
    void* const word = (Value*)ring.at_next + 1;                                                   \
    if (implicit) {                                                                                \
      const gex_Rank_t jobrank = gex_TM_TranslateRankToJobrank(ring.tm, ring.next);                \
      CHECK(gex_AD_OpNBI_##DT(ad, &earlier, jobrank, word, op, a, b, GEX_FLAG_RANK_IS_JOBRANK) ==  \
            0);                                                                                    \
      gex_NBI_Wait(op == GEX_OP_SET ? GEX_EC_PUT : op == GEX_OP_GET ? GEX_EC_GET : GEX_EC_RMW, 0); \
    } else {                                                                                       \
      gex_Event_Wait(gex_AD_OpNB_##DT(ad, &earlier, ring.next, word, op, a, b, GEX_FLAG_AD_ACQ));  \
    }                                                                                              \
    return earlier;                                                                                \
  }                                                                                                \
                                                                                                   \
  static void test_##DT(Ring ring) {                                                               \
    const int is_float = GEX_DT_##DT >= GEX_DT_FLT, is_signed = (Value)-1 < 1;                     \
    const gex_OP_t updates = kUpdates & ~(is_float ? kBitwise : 0);                                \
    const gex_OP_t ops = updates | GEX_OP_TO_FETCHING(updates) | GEX_OP_GET;                       \
    gex_AD_t ad = GEX_AD_INVALID;                                                                  \
    gex_AD_Create(&ad, ring.tm, GEX_DT_##DT, ops, GEX_FLAG_AD_FAVOR_REMOTE);                       \
    CHECK(gex_AD_QueryDT(ad) == GEX_DT_##DT && gex_AD_QueryOps(ad) == ops);                        \
    CHECK(gex_AD_QueryTM(ad) == ring.tm && gex_AD_QueryFlags(ad) == GEX_FLAG_AD_FAVOR_REMOTE);     \
    Value* const own = (Value*)ring.own;                                                           \
    own[0] = own[1] = own[2] = own[3] = 0;                                                         \
    barrier(ring.tm);                                                                              \
    Value word = 0;                                                                                \
    for (int way = 0; way < 4; ++way) {                                                            \
      for (const Step* step = kSteps; step < kSteps + COUNT(kSteps); ++step) {                     \
        if ((step->op & ops) == 0) continue;                                                       \
        const gex_OP_t op = way & 2 ? GEX_OP_TO_FETCHING(step->op) : step->op;                     \
        CHECK(apply_##DT(ad, ring, way & 1, op, step->first, step->second) ==                      \
              (way & 2 ? word : 99));                                                              \
        word = apply_##DT(ad, ring, way & 1, GEX_OP_GET, 0, 0);                                    \
        CHECK(word == (Value)step->after);                                                         \
      }                                                                                            \
    }                                                                                              \
    apply_##DT(ad, ring, 0, GEX_OP_MIN, (Value)-2, 0);                                             \
    CHECK(apply_##DT(ad, ring, 0, GEX_OP_SWAP, (Value)1.5, 0) == (is_signed ? (Value)-2 : word));  \
    apply_##DT(ad, ring, 0, GEX_OP_SUB, 2, 0);                                                     \
    for (int round = 0; round < kIncrements; ++round) {                                            \
      gex_AD_OpNBI_##DT(ad, NULL, 0, (Value*)ring.at_first + 3, GEX_OP_INC, 0, 0, 0);              \
    }                                                                                              \
    gex_NBI_Wait(GEX_EC_RMW, 0);                                                                   \
    barrier(ring.tm);                                                                              \
    CHECK(own[0] == 0 && own[1] == (Value)((Value)1.5 - 2) && own[2] == 0);                        \
    CHECK(own[3] == (Value)(ring.rank == 0 ? kIncrements * ring.size : 0));                        \
    gex_AD_Destroy(ad);                                                                            \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_TEST(I32, int32_t)
DEFINE_TEST(U32, uint32_t)
DEFINE_TEST(I64, int64_t)
DEFINE_TEST(U64, uint64_t)
DEFINE_TEST(FLT, float)
DEFINE_TEST(DBL, double)

void test_atomics(Ring ring) {
  test_I32(ring);
  test_U32(ring);
  test_I64(ring);
  test_U64(ring);
  test_FLT(ring);
  test_DBL(ring);
}
