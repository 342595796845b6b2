/* Flags, fences, read-modify-write and mutexes, and progress in both directions between ARMCI and
 * MPI. A fault in progress shows as a hang. */

#include "suite.h"

static void await_flag(size_t offset, int value) {
  while (__atomic_load_n((int*)at(me, offset), __ATOMIC_ACQUIRE) != value) nap_ms(0);
}

static void test_flags(void) {
  enum { kBytes = 200000, kRow = 1000 };
  static char data[kBytes];
  clear_parts();
  fill_pattern(data, kBytes, me);
  ARMCI_Put_flag(data, at(next, 64), kBytes, at(next, 0), 5, next);
  await_flag(0, 5);
  CHECK(has_pattern(at(me, 64), kBytes, previous));

  int stride = kRow, far_stride = 2 * kRow, count[] = {kRow, kBytes / kRow};
  ARMCI_PutS_flag(data, &stride, at(next, 2 * kBytes), &far_stride, count, 1, at(next, 4), 6, next);
  await_flag(4, 6);
  armci_write_strided(at(me, 2 * kBytes), 1, &far_stride, count, data);
  CHECK(has_pattern(data, kBytes, previous));
}

/* The target is inside MPI meanwhile, and hears through MPI that the data is there. */
static void test_fences(void) {
  static char data[kPartBytes];
  for (int all = 0; all < 2; ++all) {
    clear_parts();
    if (me == 0) {
      fill_pattern(data, sizeof data, all);
      ARMCI_Put(data, at(processes - 1, 0), sizeof data, processes - 1);
      all ? ARMCI_AllFence() : ARMCI_Fence(processes - 1);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == processes - 1) CHECK(has_pattern(at(me, 0), kPartBytes, all));
  }
}

/* Process 0 is in ARMCI_Barrier while its MPI message, which is large and in pieces, still has far
 * to go. */
static void test_mpi_moves_during_a_barrier(void) {
  enum { kRows = 2000, kRow = 100 };
  static char data[2 * kRows * kRow];
  if (processes == 1) return;
  MPI_Datatype rows;
  MPI_Type_vector(kRows, kRow, 2 * kRow, MPI_BYTE, &rows);
  MPI_Type_commit(&rows);
  MPI_Request request = MPI_REQUEST_NULL;
  if (me == 0) MPI_Irecv(data, 1, rows, 1, 0, MPI_COMM_WORLD, &request);
  if (me == 1) {
    nap_ms(20);
    MPI_Ssend(data, 1, rows, 0, 0, MPI_COMM_WORLD);
  }
  ARMCI_Barrier();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Type_free(&rows);
}

static void test_read_modify_write(void) {
  enum { kRounds = 200 };
  clear_parts();
  long sums[2] = {0, 0};
  for (int round = 0; round < kRounds; ++round) {
    int small[2] = {-1, -1};
    long large = -1;
    ARMCI_Rmw(ARMCI_FETCH_AND_ADD, small, at(0, 4), 1, 0);
    ARMCI_Rmw(ARMCI_FETCH_AND_ADD_LONG, &large, at(processes - 1, 8), -2, processes - 1);
    CHECK(small[1] == -1);
    sums[0] += small[0];
    sums[1] += large;
  }
  armci_msg_lgop(sums, 2, "+");
  const long total = (long)kRounds * processes;
  CHECK(sums[0] == total * (total - 1) / 2 && sums[1] == -2 * sums[0]);

  for (int round = 1; round <= 2; ++round) {
    int small = round;
    long large = (long)round << 40;
    ARMCI_Rmw(ARMCI_SWAP, &small, at(next, 16), 99, next);
    ARMCI_Rmw(ARMCI_SWAP_LONG, &large, at(next, 24), 99, next);
    CHECK(small == round - 1 && large == (long)(round - 1) << 40);
  }
}

static void test_mutexes(void) {
  enum { kRounds = 100 };
  const int home = processes - 1;
  clear_parts();
  CHECK(ARMCI_Create_mutexes(me == home ? 3 : 0) == 0);
  for (int round = 0; round < kRounds; ++round) {
    ARMCI_Lock(2, home);
    ARMCI_PutValueInt(ARMCI_GetValueInt(at(0, 0), 0) + 1, at(0, 0), 0);
    ARMCI_Unlock(2, home);
  }
  CHECK(ARMCI_Destroy_mutexes() == 0);
  CHECK(ARMCI_GetValueInt(at(0, 0), 0) == kRounds * processes);
}

void test_synchronisation(void) {
  test_flags();
  test_fences();
  test_mpi_moves_during_a_barrier();
  test_read_modify_write();
  test_mutexes();
}
