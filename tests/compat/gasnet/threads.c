/* Threads that call at once under GASNET_PAR, and in turns under GASNET_PARSYNC. */

#include <pthread.h>

#include "suite.h"

enum { kAsk = 170, kAnswer = 171, kThreads = 3, kRounds = 100 };

static gasnet_hsl_t lock;
static long guarded;
static int answers[kThreads];

static void add_guarded(void) {
  gasnet_hsl_lock(&lock);
  ++guarded;
  gasnet_hsl_unlock(&lock);
}

static void on_ask(gasnet_token_t token, gasnet_handlerarg_t thread) {
  add_guarded();
  CHECK(gasnet_AMReplyShort1(token, kAnswer, thread) == GASNET_OK);
}

static void on_answer(gasnet_token_t token, gasnet_handlerarg_t thread) {
  (void)token;
  __atomic_fetch_add(&answers[thread], 1, __ATOMIC_RELEASE);
}

gasnet_handlerentry_t* add_thread_handlers(gasnet_handlerentry_t* table) {
  gasnet_hsl_init(&lock);
  *table++ = (gasnet_handlerentry_t){kAsk, on_ask};
  *table++ = (gasnet_handlerentry_t){kAnswer, on_answer};
  return table;
}

static void round_trip(gasnet_threadinfo_t info, int thread, int round) {
  GASNET_POST_THREADINFO(info);
  CHECK(gasnet_AMRequestShort1(next, kAsk, thread) == GASNET_OK);
  GASNET_BLOCKUNTIL(__atomic_load_n(&answers[thread], __ATOMIC_ACQUIRE) == round);
}

static void* work(void* number) {
  GASNET_BEGIN_FUNCTION();
  const int thread = (int)(intptr_t)number;
  for (int round = 1; round <= kRounds; ++round) {
    /* An access region is its thread's own, so the others may sync meanwhile. */
    int seen = 0;
    void* word = at(next, 64 * (size_t)thread);
    gasnet_begin_nbi_accessregion();
    gasnet_put_nbi(next, word, &round, sizeof round);
    round_trip(GASNET_GET_THREADINFO(), thread, round);
    gasnet_wait_syncnb(gasnet_end_nbi_accessregion());
    gasnet_get_nbi(&seen, next, word, sizeof seen);
    gasnet_wait_syncnbi_all();
    CHECK(seen == round);
    add_guarded();
  }
  return NULL;
}

#ifdef GASNET_SEQ
static void run_threads(void) {
  for (intptr_t thread = 0; thread < kThreads; ++thread) work((void*)thread);
}
#else
static void* try_held_lock(void* unused) {
  CHECK(gasnet_hsl_trylock(&lock) == GASNET_ERR_NOT_READY);
  return unused;
}

static void* finish_barrier(void* unused) {
  CHECK(gasnet_barrier_wait(5, 0) == GASNET_OK);
  return unused;
}

static void on_another_thread(void* (*function)(void*), void* argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, function, argument) == 0 && pthread_join(thread, NULL) == 0);
}

static void run_threads(void) {
  gasnet_hsl_lock(&lock);
  on_another_thread(try_held_lock, NULL);
  gasnet_hsl_unlock(&lock);
  gasnet_barrier_notify(5, 0);
  on_another_thread(finish_barrier, NULL);
#ifdef GASNET_PAR
  pthread_t threads[kThreads];
  for (intptr_t thread = 0; thread < kThreads; ++thread) {
    CHECK(pthread_create(threads + thread, NULL, work, (void*)thread) == 0);
  }
  for (int thread = 0; thread < kThreads; ++thread) CHECK(pthread_join(threads[thread], NULL) == 0);
#else
  for (intptr_t thread = 0; thread < kThreads; ++thread) on_another_thread(work, (void*)thread);
#endif
}
#endif

void test_threads(void) {
  barrier();
  run_threads();
  barrier();
  CHECK(gasnet_hsl_trylock(&lock) == GASNET_OK);
  CHECK(guarded == 2 * kThreads * kRounds);
  gasnet_hsl_unlock(&lock);
  gasnet_hsl_destroy(&lock);
}
