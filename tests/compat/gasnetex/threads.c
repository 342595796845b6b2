/* Several threads at once, under GASNET_PAR. Under GASNET_SEQ there is one. */

#include <gasnet_ratomic.h>
#include <pthread.h>

#include "suite.h"

enum { kRounds = 200, kSlotBytes = 512 };
#ifdef GASNET_PAR
enum { kThreads = 3 };
#else
enum { kThreads = 1 };
#endif

static Ring ring;
static gex_AD_t domain;
static gex_HSL_t lock = GEX_HSL_INITIALIZER;
static int rounds_done;

typedef struct {
  pthread_t thread;
  size_t offset;
  char last[kSlotBytes];
  /* A get of `last` that the main thread completes. */
  gex_Event_t left_over;
} Worker;

static void* work(void* erased) {
  Worker* const worker = erased;
  char* const slot = ring.at_next + worker->offset;
  char bytes[kSlotBytes];
  for (int round = 0; round < kRounds; ++round) {
    fill_pattern(bytes, kSlotBytes, round);
    gex_RMA_PutNBI(ring.tm, ring.next, slot, bytes, kSlotBytes, GEX_EVENT_DEFER, 0);
    gex_AD_OpNBI_DBL(domain, NULL, 0, ring.at_first, GEX_OP_ADD, 0.5, 0, 0);
    gex_NBI_Wait(GEX_EC_ALL, 0);
    gex_RMA_GetBlocking(ring.tm, worker->last, ring.next, slot, kSlotBytes, 0);
    CHECK(has_pattern(worker->last, kSlotBytes, round));
    if (gex_HSL_Trylock(&lock) != GASNET_OK) gex_HSL_Lock(&lock);
    ++rounds_done;
    gex_HSL_Unlock(&lock);
  }
  memset(worker->last, 0, kSlotBytes);
  worker->left_over = gex_RMA_GetNB(ring.tm, worker->last, ring.next, slot, kSlotBytes, 0);
  return NULL;
}

void test_threads(Ring its_ring) {
  ring = its_ring;
  double* const sum = (double*)ring.own;
  *sum = rounds_done = 0;
  gex_AD_Create(&domain, ring.tm, GEX_DT_DBL, GEX_OP_ADD, 0);
  barrier(ring.tm);
  Worker workers[kThreads];
  for (size_t at = 0; at < kThreads; ++at) {
    workers[at].offset = (at + 1) * kSlotBytes;
    if (at != 0) CHECK(pthread_create(&workers[at].thread, NULL, work, &workers[at]) == 0);
  }
  work(&workers[0]);
  /* A neighbour reaches the client's own memory only while a thread polls. */
  for (int done = 0; done < kThreads * kRounds; gasnet_AMPoll()) {
    gex_HSL_Lock(&lock);
    done = rounds_done;
    gex_HSL_Unlock(&lock);
  }
  for (size_t at = 0; at < kThreads; ++at) {
    if (at != 0) CHECK(pthread_join(workers[at].thread, NULL) == 0);
    gex_Event_Wait(workers[at].left_over);
    CHECK(has_pattern(workers[at].last, kSlotBytes, kRounds - 1));
  }
  barrier(ring.tm);
  CHECK(*sum == (ring.rank == 0 ? 0.5 * kThreads * kRounds * ring.size : 0));
  gex_AD_Destroy(domain);
}
