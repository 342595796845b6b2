#include <armcix.h>

#include "suite.h"

/* `members` are the world's ranks that the group should have, in order. */
static void exercise(ARMCI_Group group, const int* members, int count) {
  int rank = -1, size = 0, mpi_rank = -1;
  CHECK(ARMCI_Group_rank(&group, &rank) == 0 && members[rank] == me);
  ARMCI_Group_size(&group, &size);
  MPI_Comm_rank(group.comm, &mpi_rank);
  CHECK(size == count && mpi_rank == rank);

  void* words[kMaxProcesses];
  const int last = members[count - 1];
  CHECK(ARMCI_Malloc_group(words, me == last ? sizeof(long) : 0, &group) == 0);
  long expected = 0, own = me + 1, one = 1;
  for (int member = 0; member < count; ++member) {
    CHECK(ARMCI_Absolute_id(&group, member) == members[member]);
    expected += members[member] + 1;
  }
  ARMCI_Acc(ARMCI_ACC_LNG, &one, &own, words[count - 1], sizeof own, last);
  ARMCI_Fence(last);
  armci_msg_group_barrier(&group);
  CHECK(ARMCI_GetValueLong(words[count - 1], last) == expected);
  CHECK(ARMCI_Free_group(words[rank], &group) == 0);

  armci_msg_group_lgop(&own, 1, "+", &group);
  int from = me;
  armci_msg_group_bcast_scope(SCOPE_ALL, &from, sizeof from, last, &group);
  CHECK(own == expected && from == last);

  armcix_mutex_hdl_t mutexes = ARMCIX_Create_mutexes_hdl(1, &group);
  if (rank == 0) ARMCIX_Lock_hdl(mutexes, 0, count - 1);
  armci_msg_group_barrier(&group);
  if (rank != 0) CHECK(ARMCIX_Trylock_hdl(mutexes, 0, count - 1) == 1);
  armci_msg_group_barrier(&group);
  if (rank == 0) ARMCIX_Unlock_hdl(mutexes, 0, count - 1);
  if (rank == 0) CHECK(ARMCIX_Trylock_hdl(mutexes, 0, 0) == 0);
  CHECK(ARMCIX_Destroy_mutexes_hdl(mutexes) == 0);
}

void test_groups(void) {
  int reversed[kMaxProcesses], same_parity[kMaxProcesses], alike = 0;
  for (int rank = 0; rank < processes; ++rank) {
    reversed[rank] = processes - 1 - rank;
    if (rank % 2 == me % 2) same_parity[alike++] = rank;
  }
  ARMCI_Group world, backwards, half, first, copy;
  ARMCI_Group_get_world(&world);
  ARMCI_Group_create(processes, reversed, &backwards);
  exercise(backwards, reversed, processes);

  /* A list is in the default group's ranks, and those that it leaves out may call too. */
  int zero = 0, rank = 0;
  ARMCI_Group_set_default(&backwards);
  ARMCI_Group_get_default(&copy);
  CHECK(copy.comm == backwards.comm);
  ARMCI_Group_create(1, &zero, &first);
  ARMCI_Group_set_default(&world);
  if (me == processes - 1) {
    exercise(first, reversed, 1);
  } else {
    CHECK(first.comm == MPI_COMM_NULL && ARMCI_Group_rank(&first, &rank) == 1 && rank == -1);
  }
  ARMCI_Group_free(&first);

  ARMCI_Group_create_child(alike, same_parity, &half, &world);
  exercise(half, same_parity, alike);
  ARMCI_Group_free(&half);
  CHECK(ARMCIX_Group_split(&backwards, me % 2, me, &half) == 0 &&
        ARMCIX_Group_dup(&half, &copy) == 0);
  ARMCI_Group_free(&half);
  exercise(copy, same_parity, alike);

  void* left_over[kMaxProcesses];
  ARMCI_Malloc_group_memdev(left_over, 8, &copy, "dram");
  ARMCI_Group_free(&copy);
  ARMCI_Group_free(&backwards);
}
