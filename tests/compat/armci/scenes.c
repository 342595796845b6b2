/* Plays the scene that its argument names: a way to start or end, or a mistake by the last process.
 */

#include <armci.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "../check.h"

enum { kMaxProcesses = 8, kThreads = 3, kRounds = 200 };

static const char* scene;
static void* parts[kMaxProcesses];

static int is(const char* name) { return strcmp(scene, name) == 0; }

static void make_mistake(void) {
  char bytes[16] = {0};
  double scale = 1;
  int twice[] = {0, 0};
  ARMCI_Group group;
  if (is("put_outside")) ARMCI_Put(bytes, (char*)parts[0] + 56, 16, 0);
  if (is("no_process")) ARMCI_Get(parts[0], bytes, 0, -1);
  if (is("negative_size")) ARMCI_Get(parts[0], bytes, -4, 0);
  if (is("half_element")) ARMCI_Acc(ARMCI_ACC_DBL, &scale, bytes, parts[0], 12, 0);
  if (is("bad_type")) ARMCI_Acc(42, &scale, bytes, parts[0], 8, 0);
  if (is("no_mutexes")) ARMCI_Lock(0, 0);
  if (is("bad_reduction")) armci_msg_dgop(&scale, 1, "or");
  if (is("bad_list")) ARMCI_Group_create(2, twice, &group);
  if (is("error")) ARMCI_Error("out of cheese", 7);
  if (is("error_zero")) ARMCI_Error("out of cheese", 0);
  if (is("crash")) raise(SIGKILL);
}

static void* add_from_a_thread(void* unused) {
  for (int round = 0, one = 1, earlier = 0; round < kRounds; ++round) {
    armci_hdl_t handle;
    ARMCI_INIT_HANDLE(&handle);
    ARMCI_NbGet(parts[0], &earlier, sizeof earlier, 0, &handle);
    /* As another thread of Global Arrays may, whose table of handles has no lock. */
    ARMCI_INIT_HANDLE(&handle);
    ARMCI_Wait(&handle);
    CHECK(earlier >= round);
    earlier = -1;
    ARMCI_Acc(ARMCI_ACC_INT, &one, &one, parts[0], sizeof one, 0);
  }
  return unused;
}

/* The table of allocations changes while the threads look things up in it. */
static void add_from_threads(void) {
  pthread_t threads[kThreads];
  for (int each = 0; each < kThreads; ++each)
    pthread_create(threads + each, NULL, add_from_a_thread, NULL);
  for (int round = 0; round < 10; ++round) {
    void* more[kMaxProcesses];
    ARMCI_Malloc(more, 8);
    if (round % 2) ARMCI_Free(more[armci_msg_me()]);
  }
  for (int each = 0; each < kThreads; ++each) pthread_join(threads[each], NULL);
  ARMCI_Barrier();
  CHECK(ARMCI_GetValueInt(parts[0], 0) == kThreads * kRounds * armci_msg_nproc());
}

/* Takes the place of MPI's, so that a process is still in a probe when the others go on. */
static int probes_slowly;
int MPI_Iprobe(int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  for (int turn = 0; probes_slowly && turn < 20; ++turn) {
    nap_ms(2);
    PMPI_Iprobe(source, tag, comm, flag, status);
  }
  return PMPI_Iprobe(source, tag, comm, flag, status);
}

int main(int argc, char** argv) {
  scene = argv[1];
  if (is("before_mpi")) ARMCI_Init();
  const int level =
      is("threads") || is("threads_as_in_mpi") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int provided = 0, mpi_rank = 0;
  MPI_Init_thread(&argc, &argv, level, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &mpi_rank);
  if (is("before_init")) ARMCI_AllFence();
  if (is("halves")) {
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, mpi_rank % 2, -mpi_rank, &half);
    CHECK(ARMCI_Init_mpi_comm(half) == 1);
    MPI_Comm_free(&half);
  } else if (is("threads_as_in_mpi")) {
    ARMCI_Init();
  } else {
    ARMCI_Init_thread(level);
  }
  const int me = armci_msg_me(), last = armci_msg_nproc() - 1;
  ARMCI_Malloc(parts, is("huge") ? 1L << 46 : 64);
  if (level == MPI_THREAD_MULTIPLE) add_from_threads();
  ARMCI_PutValueInt(mpi_rank, (int*)parts[last - me] + 1, last - me);
  ARMCI_Barrier();
  printf("%d is %d and heard from %d\n", mpi_rank, me, ((int*)parts[me])[1]);
  fflush(stdout);

  while (is("await") && access(argv[2], F_OK) != 0) nap_ms(5);
  if (me == last) make_mistake();
  ARMCI_Barrier();
  if (is("shrunk")) {
    ARMCI_Free(parts[me]);
    ARMCI_Malloc(parts, 8);
    ARMCI_GetValueInt((int*)parts[0] + 2, 0);
  }
  if (is("different_frees")) {
    void* others[kMaxProcesses];
    ARMCI_Malloc(others, 8);
    ARMCI_Free(me == 0 ? parts[me] : others[me]);
  }
  if (is("use_after_free")) {
    ARMCI_Free(parts[me]);
    ARMCI_GetValueInt(parts[0], 0);
  }
  if (!is("no_finalize")) ARMCI_Finalize();
  probes_slowly = is("slow_probes") && me == 0;
  if (is("slow_probes") && me != 0) nap_ms(20);
  return MPI_Finalize();
}
