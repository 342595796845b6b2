/* The work of `farside bench` through ARMCI. */

#include <armci.h>

#include "stopwatch.h"

enum { kRow = 512, kRowBytes = kRow * sizeof(double), kBytes = 4 << 20, kMaxRanks = 64 };

static void* bases[kMaxRanks];
static double* local;

static void synchronize(void) { ARMCI_Barrier(); }

static void barrier(long count) {
  for (long turn = 0; turn < count; ++turn) synchronize();
}

static void put_flush(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    ARMCI_Put(&turn, bases[target], sizeof turn, target);
    ARMCI_Fence(target);
  }
}

static void put_large(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    ARMCI_Put(local, bases[target], kBytes, target);
    ARMCI_Fence(target);
  }
}

static void all_reduce(long count) {
  for (long turn = 0, value = 0; turn < count; ++turn) armci_msg_lgop(&value, 1, "+");
}

static void fetch_add(long count) {
  for (long turn = 0, earlier = 0; turn < count && rank == 0; ++turn) {
    ARMCI_Rmw(ARMCI_FETCH_AND_ADD_LONG, &earlier, bases[target], 1, target);
  }
}

static void accumulate_patch(long count, int side) {
  int stride = kRowBytes;
  int local_stride = side * (int)sizeof(double);
  int extents[2] = {local_stride, side};
  double scale = 1;
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    ARMCI_AccS(ARMCI_ACC_DBL, &scale, local, &local_stride, bases[target], &stride, extents, 1,
               target);
    ARMCI_Fence(target);
  }
}

static void get_patch(long count, int side) {
  int stride = kRowBytes;
  int local_stride = side * (int)sizeof(double);
  int extents[2] = {local_stride, side};
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    ARMCI_GetS(bases[target], &stride, local, &local_stride, extents, 1, target);
  }
}

static void accumulate_256(long count) { accumulate_patch(count, 256); }
static void accumulate_16(long count) { accumulate_patch(count, 16); }
static void get_256(long count) { get_patch(count, 256); }
static void get_16(long count) { get_patch(count, 16); }

static void accumulate_small(long count, int blocking) {
  double scale = 1;
  if (rank != 0) return;
  for (long turn = 0; turn < count; ++turn) {
    double* place = (double*)bases[target] + turn % 1000 * 3;
    if (blocking) {
      ARMCI_Acc(ARMCI_ACC_DBL, &scale, local, place, 3 * sizeof(double), target);
    } else {
      ARMCI_NbAcc(ARMCI_ACC_DBL, &scale, local, place, 3 * sizeof(double), target, NULL);
    }
  }
  ARMCI_Fence(target);
}

static void accumulate_small_blocking(long count) { accumulate_small(count, 1); }
static void accumulate_small_implicit(long count) { accumulate_small(count, 0); }

static void lock_unlock(long count) {
  for (long turn = 0; turn < count && rank == 0; ++turn) {
    ARMCI_Lock(0, target);
    ARMCI_Unlock(0, target);
  }
}

static void lock_contended(long count) {
  for (long turn = 0; turn < count; ++turn) {
    ARMCI_Lock(0, target);
    ARMCI_Unlock(0, target);
  }
  synchronize();
}

static void allocate_free(long count) {
  void* fresh[kMaxRanks];
  for (long turn = 0; turn < count; ++turn) {
    ARMCI_Malloc(fresh, 1 << 20);
    ARMCI_Free(fresh[rank]);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  ARMCI_Init();
  start_stopwatch(argv);
  if (target >= kMaxRanks) ARMCI_Error("too many ranks", 1);
  ARMCI_Malloc(bases, kBytes);
  memset(bases[rank], 0, kBytes);
  local = ARMCI_Malloc_local(kBytes);
  memset(local, 0, kBytes);
  ARMCI_Create_mutexes(1);

  measure("barrier", barrier);
  measure("put_flush", put_flush);
  measure("put_4m", put_large);
  measure("all_reduce", all_reduce);
  measure("fetch_add", fetch_add);
  measure("accumulate_256", accumulate_256);
  measure("accumulate_16", accumulate_16);
  measure("get_256", get_256);
  measure("get_16", get_16);
  measure("accumulate_24b", accumulate_small_blocking);
  measure("accumulate_24b", accumulate_small_implicit);
  measure("lock_unlock", lock_unlock);
  measure("lock_contended", lock_contended);
  measure("allocate_free", allocate_free);

  ARMCI_Destroy_mutexes();
  ARMCI_Free_local(local);
  ARMCI_Free(bases[rank]);
  ARMCI_Finalize();
  MPI_Finalize();
  return 0;
}
