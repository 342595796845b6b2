/* Starts and ends ARMCI, tests allocation and domains, and runs the rest of the suite. It is built
 * against Farside's headers, and against ARMCI-MPI's to show that they are the same to a program.
 */

#include <stdlib.h>
#include <sys/mman.h>

#include "suite.h"

int me, processes, next, previous;
static void* parts[kMaxProcesses];

void* at(int process, size_t offset) { return (char*)parts[process] + offset; }

void clear_parts(void) {
  ARMCI_Barrier();
  ARMCI_Access_begin(parts[me]);
  memset(parts[me], 0, kPartBytes);
  ARMCI_Access_end(parts[me]);
  ARMCI_Barrier();
}

/* What a profiler does. */
static int all_fences;
void ARMCI_AllFence(void) {
  ++all_fences;
  PARMCI_AllFence();
}

static void test_allocation(void) {
  enum { kLive = 20 };
  void* live[kLive][kMaxProcesses];
  /* In each allocation one process asks for nothing, or all of them if there is only one. */
  for (int each = 0; each < kLive; ++each) {
    const armci_size_t bytes = me == each % processes ? 0 : 8 + 5000 * me;
    CHECK((each % 2 ? ARMCI_Malloc(live[each], bytes)
                    : ARMCI_Malloc_memdev(live[each], bytes, "dram")) == 0);
    for (int process = 0; process < processes; ++process) {
      CHECK((live[each][process] == NULL) == (process == each % processes));
    }
    if (live[each][next] != NULL) ARMCI_PutValueLong(each, live[each][next], next);
  }
  ARMCI_Barrier();
  for (int turn = 0; turn < kLive; ++turn) {
    const int each = turn * 7 % kLive;
    if (live[each][previous] != NULL)
      CHECK(ARMCI_GetValueLong(live[each][previous], previous) == each);
    CHECK((turn % 2 ? ARMCI_Free : ARMCI_Free_memdev)(live[each][me]) == 0);
  }

  CHECK(ARMCI_Malloc(live[0], 0) == 0 && live[0][next] == NULL && ARMCI_Free(NULL) == 0);
  char* local = ARMCI_Malloc_local(4);
  ARMCI_Copy("abc", local, 4);
  CHECK(strcmp(local, "abc") == 0 && ARMCI_Free_local(local) == 0);
}

/* Sizes come and go as a Global Arrays program's do. Puts are left unfenced before each free. */
static void test_reallocation(void) {
  enum { kSlots = 5, kMaxWords = 300 << 10 };
  static long filled[kMaxWords];
  void* slots[kSlots][kMaxProcesses] = {{NULL}};
  unsigned random = 1;
  memset(filled, 0xff, sizeof filled);
  for (int turn = 0; turn < 200; ++turn) {
    void** slot = slots[rand_r(&random) % kSlots];
    const int most = kMaxWords >> rand_r(&random) % 18;
    int words[kMaxProcesses];
    for (int process = 0; process < processes; ++process) words[process] = rand_r(&random) % most;
    ARMCI_Free(slot[me]);
    ARMCI_Malloc(slot, words[me] * 8L);
    for (int word = 0; word < words[me]; ++word) CHECK(((long*)slot[me])[word] == 0);
    CHECK((slot[next] == NULL) == (words[next] == 0));
    armci_msg_barrier();
    ARMCI_Put(filled, slot[next], words[next] * 8, next);
  }
  for (int slot = 0; slot < kSlots; ++slot) ARMCI_Free(slots[slot][me]);
}

static void test_domains(void) {
  CHECK(armci_domain_count(ARMCI_DOMAIN_SMP) == processes);
  CHECK(armci_domain_my_id(ARMCI_DOMAIN_SMP) == me);
  for (int process = 0; process < processes; ++process) {
    const int id = armci_domain_id(ARMCI_DOMAIN_SMP, process);
    CHECK(armci_domain_nprocs(ARMCI_DOMAIN_SMP, id) == 1);
    CHECK(armci_domain_glob_proc_id(ARMCI_DOMAIN_SMP, id, 0) == process);
    CHECK(armci_domain_same_id(ARMCI_DOMAIN_SMP, process) == (process == me));
    CHECK(ARMCI_Same_node(process) == (process == me));
  }
  CHECK(!ARMCI_Uses_shm());
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Comm_size(MPI_COMM_WORLD, &processes);
  CHECK(processes <= kMaxProcesses);
  next = (me + 1) % processes;
  previous = (me + processes - 1) % processes;

  CHECK(!ARMCI_Initialized() && ARMCI_Init() == 0 && ARMCI_Create_mutexes(1) == 0);
  CHECK(ARMCI_Malloc(parts, 1) == 0);
  volatile char* const leaked = parts[me];
  *leaked = 1;
  CHECK(ARMCI_Finalize() == 0 && !ARMCI_Initialized() && ARMCI_Finalize() == 0);
  unsigned char resident = 0;
  CHECK(mincore((void*)leaked, 1, &resident) != 0 || resident == 0);
  CHECK(ARMCI_Init_args(&argc, &argv) == 0 && ARMCI_Init() == 0);
  CHECK(ARMCI_Finalize() == 0 && ARMCI_Initialized());
  CHECK(armci_msg_me() == me && armci_msg_nproc() == processes);

  test_allocation();
  test_reallocation();
  test_domains();
  ARMCI_Malloc(parts, kPartBytes);
  test_transfers();
  test_synchronisation();
  test_groups();
  test_messages();
  ARMCI_Free(parts[me]);
  all_fences = 0;
  ARMCI_AllFence();
  CHECK(all_fences == 1);

  ARMCI_Finalize();
  printf("%d passed\n", me);
  fflush(stdout);
  MPI_Finalize();
  return 0;
}
