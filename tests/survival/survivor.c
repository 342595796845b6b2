/* Three hosts of one rank. Rank 1 dies. */

#include <farside.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(holds) \
  ((holds) ? (void)0 \
           : (printf("WRONG: %s: %s\n", #holds, farside_error_message()), (void)farside_exit(1)))

static farside_segment cells;

static farside_status peek(void* context, int32_t source, const void* data, uint64_t bytes,
                           farside_token* token) {
  (void)context, (void)source, (void)data, (void)bytes, (void)token;
  int64_t value = 0;
  return farside_get(cells, 1, 0, &value, sizeof value, NULL);
}

static int64_t* local(farside_segment segment) {
  void* address = NULL;
  uint64_t bytes = 0;
  farside_check(farside_local(segment, &address, &bytes));
  return address;
}

int main(void) {
  int32_t rank = 0;
  int32_t answer = 0;
  farside_handler handler = 0;
  farside_checkpoint* saved = NULL;
  farside_check(farside_join(FARSIDE_THREADS_SINGLE | FARSIDE_SURVIVE));
  farside_check(farside_rank(FARSIDE_WORLD, &rank));
  farside_check(farside_define("peek", peek, NULL, &handler));
  farside_check(farside_allocate(FARSIDE_WORLD, 2, FARSIDE_INT64, &cells));
  local(cells)[0] = local(cells)[1] = 10 + rank;
  farside_check(farside_create_checkpoint(1, NULL, &saved));
  farside_checkpointed data = {.segment = cells, .type = FARSIDE_INT64};
  farside_check(farside_save(saved, &data, 1, 42));
  farside_check(farside_agree(FARSIDE_WORLD, 1, &answer, NULL, NULL));
  if (rank == 1) raise(SIGKILL);

  CHECK(farside_barrier(FARSIDE_WORLD) == FARSIDE_RANK_LOST && farside_error_rank() == 1);
  farside_future future = 0;
  farside_check(farside_call(handler, 2 - rank, NULL, 0, &future));
  CHECK(farside_result(&future, NULL, 0, NULL) == FARSIDE_RANK_LOST && future == 0);
  void* lost = NULL;
  int32_t count = 0;
  farside_check(farside_agree(FARSIDE_WORLD, rank, &answer, &lost, &count));
  CHECK(answer == 0 && count == 1 && *(int32_t*)lost == 1);
  farside_release(lost);
  farside_check(farside_acknowledge_losses(NULL, &count));
  CHECK(count == 1);

  farside_team team = FARSIDE_NO_TEAM;
  farside_check(farside_shrink(FARSIDE_WORLD, &team));
  farside_check(farside_revoke(team));
  CHECK(farside_barrier(team) == FARSIDE_REVOKED);
  farside_check(farside_regrow(&team));
  CHECK(farside_is_replacement(&answer) == FARSIDE_OK && answer == 0);
  CHECK(farside_waiting_hosts(&answer) == FARSIDE_OK && answer == 0);
  int64_t shape[4];
  farside_check(farside_saved_shape(saved, team, 0, shape, &count));
  CHECK(count == 1 && shape[0] == 6);
  farside_check(farside_allocate(team, 3, FARSIDE_INT64, &data.segment));
  uint64_t label = 0;
  farside_check(farside_restore(saved, &data, 1, &answer, &label));
  CHECK(answer == 1 && label == 42 && local(data.segment)[2 - rank] == 11);
  farside_check(farside_finish());
  farside_free_checkpoint(saved);
  printf("rank %d: passed\n", rank);
  return 0;
}
