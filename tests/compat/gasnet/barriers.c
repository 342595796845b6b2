#include "suite.h"

enum {
  kAnonymous = GASNET_BARRIERFLAG_ANONYMOUS,
  kForced = GASNET_BARRIERFLAG_MISMATCH,
  kMismatch = GASNET_ERR_BARRIER_MISMATCH
};

static int by_trying;

static int split(int id, int flags, int wait_id, int wait_flags) {
  gasnet_barrier_notify(id, flags);
  if (!by_trying) return gasnet_barrier_wait(wait_id, wait_flags);
  int result = GASNET_ERR_NOT_READY;
  while ((result = gasnet_barrier_try(wait_id, wait_flags)) == GASNET_ERR_NOT_READY) nap_ms(0);
  return result;
}

/* The split and the whole barrier must agree. */
static int pass(int id, int flags) {
  const int result = split(id, flags, id, flags);
  CHECK(gasnet_barrier(id, flags) == result);
  return result;
}

static void test_rules(void) {
  const int last = me == nodes - 1;
  int id = 0;
  CHECK(pass(-7, 0) == GASNET_OK && gasnet_barrier_result(&id) == 0 && id == -7);
  CHECK(pass((int)me, kAnonymous) == GASNET_OK && gasnet_barrier_result(&id) != 0);
  CHECK(pass((int)me, GASNET_BARRIERFLAG_UNNAMED) == GASNET_OK);
  CHECK(pass(last ? 0 : 99, last ? 0 : kAnonymous) == GASNET_OK);
  CHECK(gasnet_barrier_result(&id) == 0 && id == 0);

  CHECK(pass(last, 0) == (nodes > 1 ? kMismatch : GASNET_OK));
  CHECK(pass(1, last ? kForced : 0) == kMismatch);
  CHECK(pass(1, last ? kForced | kAnonymous : kAnonymous) == kMismatch);

  /* A wait whose id is not the agreed one is that node's mismatch alone. Its flags may differ. */
  CHECK(split(1, 0, last ? 2 : 1, 0) == (last ? kMismatch : GASNET_OK));
  CHECK(split(1, 0, 1, last ? kForced : 0) == (last ? kMismatch : GASNET_OK));
  CHECK(split(1, 0, 2, kAnonymous) == GASNET_OK && gasnet_barrier_result(&id) == 0 && id == 1);
  CHECK(split(1, kAnonymous, (int)me, 0) == GASNET_OK && gasnet_barrier_result(&id) != 0);
  CHECK(split(4, last ? 0 : kAnonymous, 4, 0) == GASNET_OK);
  CHECK(split(4, last ? 0 : kAnonymous, 5, 0) == kMismatch);
}

static void test_not_ready_until_all_notify(void) {
  if (nodes == 1) return;
  *at(me, 0) = 0;
  barrier();
  if (me == 0) GASNET_BLOCKUNTIL(*(volatile char*)at(0, 0) == 1);
  gasnet_barrier_notify(3, 0);
  if (me == 1) {
    CHECK(gasnet_barrier_try(3, 0) == GASNET_ERR_NOT_READY);
    gasnet_put_val(0, at(0, 0), 1, 1);
  }
  CHECK(gasnet_barrier_wait(3, 0) == GASNET_OK);
}

void test_barriers(void) {
  for (by_trying = 0; by_trying < 2; ++by_trying) test_rules();
  test_not_ready_until_all_notify();
}
