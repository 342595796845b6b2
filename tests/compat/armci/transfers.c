/* Random transfers of every kind, layout and completion to the next process. A local copy of that
 * one's part, to which they are applied piece by piece, says what it must hold. */

#include <complex.h>
#include <stdint.h>

#include "suite.h"

enum { kSpan = kPartBytes / 2, kMaxLevels = 10, kRounds = 90 };
enum { kPut = -1, kGet = -2 }; /* or one of the types to accumulate */

static uint64_t seed = 1;
static int below(int limit) {
  seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
  return (int)((seed >> 33) % (uint64_t)limit);
}

static union {
  double aligned;
  char bytes[kSpan];
} model, local, expected;

/* Small whole numbers, so that every sum is exact. */
static union {
  int i;
  long l;
  float f[2];
  double d[2];
} scale;

static int part_bytes(int kind) {
  if (kind < 0) return 1;
  return kind == ARMCI_ACC_INT || kind == ARMCI_ACC_FLT || kind == ARMCI_ACC_CPL ? 4 : 8;
}
static int element_bytes(int kind) { return part_bytes(kind) * (kind >= ARMCI_ACC_CPL ? 2 : 1); }

static void set_part(int kind, void* parts, int index, int value) {
  if (kind < 0) ((char*)parts)[index] = (char)value;
  if (kind == ARMCI_ACC_INT) ((int*)parts)[index] = value;
  if (kind == ARMCI_ACC_LNG) ((long*)parts)[index] = value * 0x100000001L;
  if (kind == ARMCI_ACC_FLT || kind == ARMCI_ACC_CPL) ((float*)parts)[index] = (float)value;
  if (kind == ARMCI_ACC_DBL || kind == ARMCI_ACC_DCP) ((double*)parts)[index] = value;
}

static void apply(int kind, int remote_offset, int local_offset, int bytes) {
  void* to = model.bytes + remote_offset;
  const void* from = local.bytes + local_offset;
  if (kind == kPut) memcpy(to, from, bytes);
  if (kind == kGet) memcpy(expected.bytes + local_offset, to, bytes);
#define ADD(code, Type, factor)                                         \
  for (int i = 0; kind == (code) && i < bytes / (int)sizeof(Type); ++i) \
  ((Type*)to)[i] += (factor) * ((const Type*)from)[i]
  ADD(ARMCI_ACC_INT, int, scale.i);
  ADD(ARMCI_ACC_LNG, long, scale.l);
  ADD(ARMCI_ACC_FLT, float, scale.f[0]);
  ADD(ARMCI_ACC_DBL, double, scale.d[0]);
  ADD(ARMCI_ACC_CPL, float complex, scale.f[0] + scale.f[1] * I);
  ADD(ARMCI_ACC_DCP, double complex, scale.d[0] + scale.d[1] * I);
}

/* Aligned as C asks, which for a complex number is to half its size. */
static int some_offset(int kind, int room) {
  return below(room / part_bytes(kind)) * part_bytes(kind);
}

static int some_bytes(int kind, int most) {
  return below(most / element_bytes(kind)) * element_bytes(kind);
}

static void contiguous(int kind, int blocking, armci_hdl_t* handle) {
  const int bytes = some_bytes(kind, below(2) ? 40 : 100000);
  const int here = some_offset(kind, kSpan - bytes), there = some_offset(kind, kSpan - bytes);
  void *near = local.bytes + here, *far = at(next, there);
  apply(kind, there, here, bytes);
  if (kind == kPut)
    CHECK(!(blocking ? ARMCI_Put(near, far, bytes, next)
                     : ARMCI_NbPut(near, far, bytes, next, handle)));
  if (kind == kGet)
    CHECK(!(blocking ? ARMCI_Get(far, near, bytes, next)
                     : ARMCI_NbGet(far, near, bytes, next, handle)));
  if (kind >= 0)
    CHECK(!(blocking ? ARMCI_Acc(kind, &scale, near, far, bytes, next)
                     : ARMCI_NbAcc(kind, &scale, near, far, bytes, next, handle)));
}

static int count[kMaxLevels + 1], far_strides[kMaxLevels], near_strides[kMaxLevels];

static void apply_strided(int kind, int there, int here, int levels) {
  if (levels == 0) apply(kind, there, here, count[0]);
  for (int i = 0; levels > 0 && i < count[levels]; ++i) {
    apply_strided(kind, there + i * far_strides[levels - 1], here + i * near_strides[levels - 1],
                  levels - 1);
  }
}

static void strided(int kind, int blocking, armci_hdl_t* handle) {
  const int levels = below(4) == 0 ? below(kMaxLevels + 1) : 1 + below(2);
  count[0] = some_bytes(kind, levels > 2 ? 48 : 600);
  int far_span = count[0], near_span = count[0];
  for (int level = 0; level < levels; ++level) {
    count[level + 1] = below(40) == 0 ? 0 : 1 + below(levels > 2 ? 2 : 14);
    far_strides[level] = far_span + some_offset(kind, 24);
    near_strides[level] = near_span + some_offset(kind, 24);
    far_span = far_strides[level] * count[level + 1];
    near_span = near_strides[level] * count[level + 1];
    if (level + 1 == levels && below(8) == 0) near_strides[level] *= -1;
  }
  const int here = kSpan / 2 + some_offset(kind, 1000), there = some_offset(kind, kSpan - far_span);
  void *near = local.bytes + here, *far = at(next, there);
  apply_strided(kind, there, here, levels);
#define OUT near, near_strides, far, far_strides, count, levels, next
#define IN far, far_strides, near, near_strides, count, levels, next
  if (kind == kPut) CHECK(!(blocking ? ARMCI_PutS(OUT) : ARMCI_NbPutS(OUT, handle)));
  if (kind == kGet) CHECK(!(blocking ? ARMCI_GetS(IN) : ARMCI_NbGetS(IN, handle)));
  if (kind >= 0)
    CHECK(!(blocking ? ARMCI_AccS(kind, &scale, OUT) : ARMCI_NbAccS(kind, &scale, OUT, handle)));
}

static void vectored(int kind, int blocking, armci_hdl_t* handle) {
  enum { kVectors = 3, kEach = 60, kSlot = kSpan / kVectors / kEach / 16 * 16 };
  void *near[kVectors][kEach], *far[kVectors][kEach];
  armci_giov_t vectors[kVectors];
  for (int vector = 0; vector < kVectors; ++vector) {
    const int bytes = some_bytes(kind, 400), pieces = below(kEach);
    for (int piece = 0; piece < pieces; ++piece) {
      /* No two overlap, and they come in no order. */
      const int slot = (vector * kEach + piece) * 7 % (kVectors * kEach);
      const int here = slot * kSlot + some_offset(kind, 64);
      const int there = (kVectors * kEach - 1 - slot) * kSlot + some_offset(kind, 64);
      near[vector][piece] = local.bytes + here;
      far[vector][piece] = at(next, there);
      apply(kind, there, here, bytes);
    }
    vectors[vector] = kind == kGet ? (armci_giov_t){far[vector], near[vector], bytes, pieces}
                                   : (armci_giov_t){near[vector], far[vector], bytes, pieces};
  }
#define ALL vectors, kVectors, next
  if (kind == kPut) CHECK(!(blocking ? ARMCI_PutV(ALL) : ARMCI_NbPutV(ALL, handle)));
  if (kind == kGet) CHECK(!(blocking ? ARMCI_GetV(ALL) : ARMCI_NbGetV(ALL, handle)));
  if (kind >= 0)
    CHECK(!(blocking ? ARMCI_AccV(kind, &scale, ALL) : ARMCI_NbAccV(kind, &scale, ALL, handle)));
  memset(near, 0, sizeof near);
  memset(far, 0, sizeof far);
}

static void test_kind(int kind) {
  clear_parts();
  for (int i = 0; i < kSpan / part_bytes(kind); ++i) set_part(kind, local.bytes, i, 1 + below(9));
  memcpy(&model, &local, kSpan);
  memcpy(&expected, &local, kSpan);
  ARMCI_Put(&model, at(next, 0), kSpan, next);
  for (int round = 0; round < kRounds; ++round) {
    const int way = below(5);
    armci_hdl_t handle;
    ARMCI_INIT_HANDLE(&handle);
    set_part(kind == ARMCI_ACC_LNG ? ARMCI_ACC_INT : kind, &scale, 0, 1 + below(3));
    if (kind == ARMCI_ACC_LNG) scale.l = -1 - below(3);
    if (kind >= ARMCI_ACC_CPL) set_part(kind, &scale, 1, below(3));
    (round % 3 == 0   ? contiguous
     : round % 3 == 1 ? strided
                      : vectored)(kind, way == 0, way <= 2 ? &handle : NULL);
    if (way == 1) CHECK(ARMCI_Wait(&handle) == 0);
    while (way == 2 && ARMCI_Test(&handle) != 0) continue;
    if (way == 3) CHECK(ARMCI_WaitProc(next) == 0);
    if (way == 4) CHECK(ARMCI_WaitAll() == 0);
    if (kind == kGet) CHECK(memcmp(local.bytes, expected.bytes, kSpan) == 0);
  }
  ARMCI_Get(at(next, 0), &local, kSpan, next);
  CHECK(memcmp(local.bytes, model.bytes, kSpan) == 0);
}

/* An aggregate handle, and a vector whose pieces are in two allocations. */
static void test_many_under_one_handle(void) {
  enum { kMany = 5000 };
  static int seen[kMany];
  void* other[kMaxProcesses];
  ARMCI_Malloc(other, sizeof(int));
  clear_parts();
  armci_hdl_t handle;
  ARMCI_INIT_HANDLE(&handle);
  ARMCI_SET_AGGREGATE_HANDLE(&handle);
  for (int i = 0; i < kMany; ++i)
    ARMCI_NbPutValueInt(i + 1, at(next, 4 * (size_t)i), next, &handle);
  ARMCI_Wait(&handle);
  ARMCI_Barrier();
  for (int i = 0; i < kMany; ++i)
    ARMCI_NbGet(at(i % processes, 4 * (size_t)i), seen + i, 4, i % processes, &handle);
  ARMCI_Wait(&handle);
  ARMCI_UNSET_AGGREGATE_HANDLE(&handle);
  for (int i = 0; i < kMany; ++i) CHECK(seen[i] == i + 1);

  ARMCI_Barrier();
  void* sources[] = {seen + 10, seen + 20, seen + 30};
  void* targets[] = {at(next, 0), other[next], at(next, 4)};
  armci_giov_t vector = {sources, targets, sizeof(int), 3};
  ARMCI_PutV(&vector, 1, next);
  ARMCI_Barrier();
  CHECK(*(int*)at(me, 0) == 11 && *(int*)other[me] == 21 && *(int*)at(me, 4) == 31);
  ARMCI_Free(other[me]);
}

static void test_values(void) {
  clear_parts();
  ARMCI_PutValueInt(-3, at(next, 0), next);
  ARMCI_PutValueLong(1L << 40, at(next, 8), next);
  ARMCI_PutValueFloat(1.5F, at(next, 16), next);
  ARMCI_PutValueDouble(0.1, at(next, 24), next);
  ARMCI_NbPutValueLong(7, at(next, 32), next, NULL);
  ARMCI_NbPutValueFloat(8, at(next, 40), next, NULL);
  ARMCI_NbPutValueDouble(9, at(next, 48), next, NULL);
  ARMCI_Barrier();
  CHECK(*(long*)at(me, 32) == 7 && *(float*)at(me, 40) == 8 && *(double*)at(me, 48) == 9);
  CHECK(ARMCI_GetValueInt(at(next, 0), next) == -3 &&
        ARMCI_GetValueLong(at(next, 8), next) == 1L << 40);
  CHECK(ARMCI_GetValueFloat(at(next, 16), next) == 1.5F &&
        ARMCI_GetValueDouble(at(next, 24), next) == 0.1);
}

static void test_packing(void) {
  char grid[] = "ab..cd..--ef..gh..", dense[9] = {0};
  int strides[] = {4, 10}, counts[] = {2, 2, 2};
  armci_write_strided(grid, 2, strides, counts, dense);
  CHECK(strcmp(dense, "abcdefgh") == 0);
  armci_read_strided(grid, 2, strides, counts, strcpy(dense, "12345678"));
  CHECK(strcmp(grid, "12..34..--56..78..") == 0);
}

/* Each source is read before any of its target is written. */
static void test_overlap_with_the_target(void) {
  enum { kCount = 40 };
  double* own = at(me, 0);
  double factor = 2;
  int stride = 10 * sizeof *own, counts[] = {stride, kCount / 10};
  void *from = own, *to = own + 1;
  armci_giov_t vector = {&from, &to, kCount * sizeof *own, 1};
  clear_parts();
  for (int form = 0; form < 3; ++form) {
    for (int each = 0; each <= kCount; ++each) own[each] = 1;
    if (form == 0) ARMCI_Acc(ARMCI_ACC_DBL, &factor, from, to, vector.bytes, me);
    if (form == 1) ARMCI_AccS(ARMCI_ACC_DBL, &factor, from, &stride, to, &stride, counts, 1, me);
    if (form == 2) ARMCI_AccV(ARMCI_ACC_DBL, &factor, &vector, 1, me);
    ARMCI_Fence(me);
    for (int each = 1; each <= kCount; ++each) CHECK(own[each] == 3);
  }
  for (int each = 0; each <= kCount; ++each) own[each] = each;
  ARMCI_PutS(from, &stride, to, &stride, counts, 1, me);
  ARMCI_Fence(me);
  ARMCI_Put(from, to, vector.bytes, me);
  ARMCI_Fence(me);
  for (int each = 2; each <= kCount; ++each) CHECK(own[each] == each - 2);
}

/* The second form has a negative stride, so that Farside cannot do it as one transfer. */
static void test_get_into_its_own_source(void) {
  enum { kRows = 6, kRow = 10 };
  int* own = at(me, 0);
  for (int form = 0; form < 3; ++form) {
    int stride = kRow * sizeof *own, near_stride = form == 1 ? -stride : stride;
    int counts[] = {stride, kRows};
    void *from[kRows], *to[kRows];
    for (int each = 0; each <= kRows * kRow + kRow; ++each) own[each] = each;
    for (int row = 0; row < kRows; ++row) {
      from[row] = own + row * kRow;
      to[row] = own + 3 + (form == 1 ? kRows - 1 - row : row) * kRow;
    }
    armci_giov_t vector = {from, to, stride, kRows};
    form == 2 ? ARMCI_GetV(&vector, 1, me)
              : ARMCI_GetS(from[0], &stride, to[0], &near_stride, counts, 1, me);
    for (int each = 0; each < kRows * kRow; ++each) {
      CHECK(((int*)to[each / kRow])[each % kRow] == each);
    }
  }
}

static void test_unaligned_accumulates(void) {
  double values[] = {1, 2, 3, 4}, factor = 2, sums[4];
  int row = 2 * sizeof(double), counts[] = {row, 2};
  clear_parts();
  for (size_t shift = 1; shift < sizeof(double); ++shift) {
    void *from = values, *to = at(next, 64 * shift + shift);
    armci_giov_t vector = {&from, &to, sizeof values, 1};
    ARMCI_Acc(ARMCI_ACC_DBL, &factor, from, to, sizeof values, next);
    ARMCI_AccS(ARMCI_ACC_DBL, &factor, from, &row, to, &row, counts, 1, next);
    ARMCI_AccV(ARMCI_ACC_DBL, &factor, &vector, 1, next);
    ARMCI_Get(to, sums, sizeof sums, next);
    for (int each = 0; each < 4; ++each) CHECK(sums[each] == 6 * values[each]);
  }
}

static void test_rmw_against_accumulates(void) {
  enum { kTurns = 50000, kFetchEvery = 50 };
  long one = 1, earlier = 0;
  clear_parts();
  for (int turn = 0; turn < kTurns; ++turn) {
    if (me != 0) ARMCI_Acc(ARMCI_ACC_LNG, &one, &one, at(0, 8), sizeof one, 0);
    if (me == 0 || turn % kFetchEvery == 0) {
      ARMCI_Rmw(ARMCI_FETCH_AND_ADD_LONG, &earlier, at(0, 8), 1, 0);
    }
  }
  ARMCI_Barrier();
  CHECK(ARMCI_GetValueLong(at(0, 8), 0) ==
        kTurns * processes + kTurns / kFetchEvery * (processes - 1));
}

void test_transfers(void) {
  test_get_into_its_own_source();
  test_unaligned_accumulates();
  test_rmw_against_accumulates();
  test_overlap_with_the_target();
  seed += (uint64_t)me;
  for (int kind = kGet; kind <= ARMCI_ACC_DCP; ++kind) test_kind(kind);
  test_many_under_one_handle();
  test_values();
  test_packing();
}
