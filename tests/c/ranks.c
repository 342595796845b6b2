/* Every call of farside.h, on any number of ranks. With an argument it ends the job in that way. */

#include <farside.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) farside_check(call)
#define CHECK(condition) check(condition, #condition, __LINE__)
#define REFUSED(call, status, text) \
  CHECK((call) == (status) && strstr(farside_error_message(), text) != NULL)

static int32_t rank, size, next, previous;

static void check(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s; last error: %s\n", line, text, farside_error_message());
  exit(2);
}

static void* local_of(farside_segment segment) {
  void* address = NULL;
  OK(farside_local(segment, &address, NULL));
  return address;
}

static void test_transfers(void) {
  farside_segment cells = 0;
  farside_request request;
  const farside_dimension column = {4, 4, 1};
  const double values[4] = {rank, rank + 1, rank + 2, rank + 3};
  const double two = 2;
  double got[4] = {0};
  uint64_t bytes = 0;
  int32_t complete = 0;

  OK(farside_allocate(FARSIDE_WORLD, 16, FARSIDE_DOUBLE, &cells));
  const double* own = local_of(cells);
  OK(farside_part(cells, next, NULL, &bytes));
  CHECK(bytes == 16 * sizeof(double));
  OK(farside_put(cells, next, 8, values, 8, &request));
  OK(farside_wait(&request));
  OK(farside_put_strided(cells, next, 0, values, FARSIDE_DOUBLE, &column, 1, NULL));
  OK(farside_flush(next));
  OK(farside_barrier(FARSIDE_WORLD));
  CHECK(own[1] == previous && own[12] == previous + 3 && own[2] == 0);
  OK(farside_get_strided(cells, next, 0, got, FARSIDE_DOUBLE, &column, 1, &request));
  while (!complete) OK(farside_test(&request, &complete));
  CHECK(got[0] == rank && got[3] == rank + 3);
  OK(farside_barrier(FARSIDE_WORLD));

  OK(farside_accumulate(cells, next, 16, &values[1], 2, FARSIDE_DOUBLE, FARSIDE_SUM, &two, NULL,
                        NULL));
  OK(farside_accumulate_strided(cells, next, 16, values, FARSIDE_DOUBLE, &column, 1, FARSIDE_MAX,
                                NULL, got, NULL));
  CHECK(got[0] == 2 * (rank + 1) && got[1] == 0);
  OK(farside_get(cells, next, 48, got, 8, NULL));
  CHECK(got[0] == rank + 1);
  OK(farside_flush(FARSIDE_ANY));

  REFUSED(farside_put(cells, next, 128, values, 8, NULL), FARSIDE_OUT_OF_RANGE, "outside");
  REFUSED(farside_get(cells, size, 0, got, 8, NULL), FARSIDE_OUT_OF_RANGE, "rank");
  REFUSED(farside_get(cells, 0, 0, NULL, 8, NULL), FARSIDE_INVALID_ARGUMENT, "`to` is NULL");
  REFUSED(farside_put(cells, 0, 0, values, (uint64_t)-8, NULL), FARSIDE_OUT_OF_RANGE, "negative");
  REFUSED(farside_accumulate(cells, 0, 0, values, 1, FARSIDE_INT8, FARSIDE_SUM, NULL, NULL, NULL),
          FARSIDE_INVALID_ARGUMENT, "int8");
  REFUSED(farside_accumulate(cells, 0, 0, values, 1, FARSIDE_DOUBLE, FARSIDE_XOR, NULL, NULL, NULL),
          FARSIDE_INVALID_ARGUMENT, "operation");
  OK(farside_free(cells));
  REFUSED(farside_get(cells, 0, 0, got, 8, NULL), FARSIDE_STALE_HANDLE, "freed");
  REFUSED(farside_allocate(FARSIDE_WORLD, 1, 99, &cells), FARSIDE_INVALID_ARGUMENT, "type");
}

static void test_atomics_mutexes_and_counters(void) {
  farside_segment words = 0;
  farside_segment mutexes = 0;
  farside_segment counter = 0;
  const int64_t one = 1;
  const int64_t zero = 0;
  int64_t word = 0;
  int64_t tasks = 0;
  int32_t locked = 0;

  OK(farside_allocate(FARSIDE_WORLD, 5, FARSIDE_INT64, &words));
  OK(farside_allocate_mutexes(FARSIDE_WORLD, 1, &mutexes));
  OK(farside_allocate_counter(FARSIDE_WORLD, &counter));
  const int64_t* own = local_of(words);
  OK(farside_atomic(words, 0, 0, FARSIDE_INT64, FARSIDE_SUM, &one, &word));
  CHECK(word >= 0 && word < size);
  OK(farside_compare_swap(words, next, 8, FARSIDE_INT64, &zero, &one, &word));
  CHECK(word == 0);
  OK(farside_put_signal(words, next, 16, &one, 8, words, 24, FARSIDE_SUM, 5));
  OK(farside_wait_until(words, 24, FARSIDE_GREATER_EQUAL, 5));
  CHECK(own[1] == 1 && own[2] == 1);

  OK(farside_lock(mutexes, 0, 0));
  OK(farside_get(words, 0, 32, &word, 8, NULL));
  ++word;
  OK(farside_put(words, 0, 32, &word, 8, NULL));
  OK(farside_unlock(mutexes, 0, 0));
  for (OK(farside_next_task(counter, 1, &word)); word < 50;
       OK(farside_next_task(counter, 1, &word))) {
    ++tasks;
  }
  OK(farside_reset_counter(counter));
  OK(farside_all_reduce(FARSIDE_WORLD, &tasks, &tasks, 1, FARSIDE_INT64, FARSIDE_SUM, NULL));
  OK(farside_atomic(words, 0, 32, FARSIDE_INT64, FARSIDE_LOAD, NULL, &word));
  CHECK(tasks == 50 && word == size && (rank != 0 || own[0] == size));
  OK(farside_try_lock(mutexes, rank, 0, &locked));
  CHECK(locked);
  OK(farside_unlock(mutexes, rank, 0));
  REFUSED(farside_lock(words, 0, 0), FARSIDE_INVALID_ARGUMENT, "not from farside_allocate_mutexes");
  REFUSED(farside_next_task(words, 1, &word), FARSIDE_INVALID_ARGUMENT, "not from");
  REFUSED(farside_put(counter, 0, 0, &one, 8, NULL), FARSIDE_STALE_HANDLE, "segment");
  OK(farside_free(mutexes));
  OK(farside_free(counter));
  REFUSED(farside_atomic(words, 0, 0, FARSIDE_DOUBLE, FARSIDE_XOR, &one, NULL),
          FARSIDE_INVALID_ARGUMENT, "double");
}

static void test_arrays(void) {
  farside_array* array = NULL;
  farside_segment segment = 0;
  const int64_t shape[2] = {size, 3};
  const int64_t origin[2] = {0, 0};
  const int64_t first_row[2] = {1, 3};
  const int32_t values[3] = {1, 2, 3};
  int64_t lower[2];
  int64_t upper[2];
  int32_t got[3];

  OK(farside_allocate_array(FARSIDE_WORLD, shape, 2, FARSIDE_INT32, FARSIDE_BLOCKS_ROWS, &array));
  OK(farside_array_block(array, next, lower, upper));
  CHECK(lower[0] == next && upper[0] == next + 1 && upper[1] == 3);
  OK(farside_array_put(array, lower, upper, values));
  OK(farside_barrier(FARSIDE_WORLD));
  OK(farside_array_accumulate(array, origin, first_row, values, FARSIDE_SUM, NULL));
  OK(farside_barrier(FARSIDE_WORLD));
  OK(farside_array_get(array, origin, first_row, got));
  OK(farside_array_segment(array, &segment));
  CHECK(got[2] == 3 * (size + 1) && ((int32_t*)local_of(segment))[0] == (rank == 0 ? size + 1 : 1));
  OK(farside_expose_array("rows", array, 0, NULL));
  OK(farside_withdraw("rows"));
  OK(farside_free_array(array));

  OK(farside_allocate(FARSIDE_WORLD, 1, farside_struct_type(12), &segment));
  REFUSED(farside_expose_segment("points", segment, farside_struct_type(12), 0, "[('x', '<f8')]"),
          FARSIDE_INVALID_ARGUMENT, "a struct of 8 bytes");
  OK(farside_expose_segment("points", segment, farside_struct_type(12), 1, "[('x', '<f4', (3,))]"));
}

static void test_teams_and_collectives(void) {
  farside_team team = FARSIDE_NO_TEAM;
  farside_request request;
  int32_t number = rank;
  int32_t all[16];
  int32_t back[16];
  uint64_t counts[16];
  uint64_t count = 0;
  void* blocks = NULL;

  OK(farside_split(FARSIDE_WORLD, rank == 1 ? -1 : 0, -rank, &team));
  CHECK((team == FARSIDE_NO_TEAM) == (rank == 1));
  if (team != FARSIDE_NO_TEAM) {
    OK(farside_job_rank(team, 0, &number));
    CHECK(number == (size == 2 ? 0 : size - 1));
    OK(farside_free_team(team));
    REFUSED(farside_barrier(team), FARSIDE_STALE_HANDLE, "team");
  }
  OK(farside_create_team(&rank, 1, &team));
  OK(farside_size(team, &number));
  CHECK(number == 1);
  OK(farside_host_team(&team));
  OK(farside_barrier(team));

  number = rank;
  OK(farside_broadcast(FARSIDE_WORLD, &number, 1, FARSIDE_INT32, size - 1, &request));
  OK(farside_wait(&request));
  CHECK(number == size - 1);
  OK(farside_scan(FARSIDE_WORLD, &rank, &number, 1, FARSIDE_INT32, FARSIDE_SUM));
  CHECK(number == rank * (rank + 1) / 2);
  OK(farside_reduce(FARSIDE_WORLD, &rank, rank == 0 ? &number : NULL, 1, FARSIDE_INT32, FARSIDE_MAX,
                    0, NULL));
  CHECK(rank != 0 || number == size - 1);
  OK(farside_gather(FARSIDE_WORLD, &next, all, 1, FARSIDE_INT32, 0));
  OK(farside_scatter(FARSIDE_WORLD, all, &number, 1, FARSIDE_INT32, 0));
  CHECK(number == next);
  OK(farside_all_gather(FARSIDE_WORLD, &rank, all, 1, FARSIDE_INT32));
  OK(farside_all_to_all(FARSIDE_WORLD, all, back, 1, FARSIDE_INT32));
  CHECK(all[next] == next && back[next] == rank);

  /* Rank r has the numbers below r. */
  OK(farside_all_gatherv(FARSIDE_WORLD, all, rank, FARSIDE_INT32, &blocks, counts));
  CHECK(counts[next] == (uint64_t)next);
  CHECK(size < 2 || ((int32_t*)blocks)[size * (size - 1) / 2 - 1] == size - 2);
  void* own = NULL;
  OK(farside_scatterv(FARSIDE_WORLD, blocks, counts, FARSIDE_INT32, 0, &own, &count));
  CHECK(count == (uint64_t)rank && memcmp(own, all, count * 4) == 0);
  farside_release(own);
  OK(farside_all_to_allv(FARSIDE_WORLD, blocks, counts, FARSIDE_INT32, &own, counts));
  CHECK(counts[next] == (uint64_t)rank && memcmp(own, all, counts[0] * 4) == 0);
  farside_release(own);
  farside_release(blocks);
  OK(farside_gatherv(FARSIDE_WORLD, all, rank, FARSIDE_INT32, 0, &blocks, counts));
  CHECK(rank == 0 ? counts[previous] == (uint64_t)previous : blocks == NULL);
  farside_release(blocks);
}

/* Passes the call on for as many hops as its first byte says, and the last rank echoes it. */
static farside_status relay(void* context, int32_t source, const void* data, uint64_t bytes,
                            farside_token* token) {
  static char copy[200000];
  farside_future future = 0;
  CHECK(source == previous);
  memcpy(copy, data, bytes);
  if (copy[0]-- == 0) return farside_answer(token, data, bytes);
  OK(farside_call(*(farside_handler*)context, next, copy, bytes, &future));
  return farside_forward(token, &future);
}

static farside_status refuse(void* context, int32_t source, const void* data, uint64_t bytes,
                             farside_token* token) {
  (void)context, (void)source, (void)data, (void)bytes, (void)token;
  return farside_barrier(FARSIDE_WORLD);
}

static void test_messages(void) {
  static farside_handler handler;
  static char sent[200000];
  static char got[200000];
  farside_future futures[2] = {0, 0};
  farside_packet packet;
  const uint64_t words[2] = {7, 8};
  uint64_t got_words[2];
  uint64_t number = 0;

  OK(farside_define("relay", relay, &handler, &handler));
  sent[0] = 3;
  sent[sizeof sent - 1] = (char)(rank + 1);
  OK(farside_call(handler, next, sent, sizeof sent, &futures[1]));
  OK(farside_call(handler, next, sent, 1, NULL));
  OK(farside_wait_any(futures, 2, -1, &number));
  CHECK(number == 1);
  REFUSED(farside_result(&futures[1], got, 5, &number), FARSIDE_TOO_LARGE, "room for 5");
  futures[0] = futures[1];
  OK(farside_result(&futures[1], got, number, &number));
  CHECK(number == sizeof sent && got[0] == 0 && got[number - 1] == rank + 1 && futures[1] == 0);
  OK(farside_quiesce(FARSIDE_WORLD));
  REFUSED(farside_result(&futures[0], got, 5, NULL), FARSIDE_STALE_HANDLE, "taken");
  REFUSED(farside_call(handler + 1, 0, sent, 1, NULL), FARSIDE_UNKNOWN_HANDLER, "define");
  OK(farside_barrier(FARSIDE_WORLD));
  OK(farside_call(handler, next, sent, 1, &futures[0]));
  farside_abandon(futures[0]);
  OK(farside_poll());

  OK(farside_accept_guest_messages(&(uint32_t){1}, 1));
  OK(farside_send(next, 5, words, 2, "hello", 5));
  REFUSED(farside_receive(6, FARSIDE_ANY, 0.001, NULL, 0, NULL, 0, NULL), FARSIDE_TIMEOUT, "time");
  REFUSED(farside_receive(5, FARSIDE_ANY, -1, NULL, 0, got, 5, &packet), FARSIDE_TOO_LARGE,
          "2 words");
  OK(farside_receive(FARSIDE_ANY, previous, -1, got_words, packet.word_count, got, 5, &packet));
  CHECK(packet.sender == previous && packet.opcode == 5 && packet.bytes == 5);
  CHECK(got_words[1] == 8 && memcmp(got, "hello", 5) == 0);
}

int main(int argc, char** argv) {
  const char* ending = argc > 1 ? argv[1] : "";
  farside_handler handler = 0;

  REFUSED(farside_barrier(FARSIDE_WORLD), FARSIDE_MISUSE, "before join");
  OK(farside_join(FARSIDE_THREADS_SINGLE));
  OK(farside_rank(FARSIDE_WORLD, &rank));
  OK(farside_size(FARSIDE_WORLD, &size));
  next = (rank + 1) % size;
  previous = (rank + size - 1) % size;
  OK(farside_define("refuse", refuse, NULL, &handler));
  if (rank == 1 && strcmp(ending, "exit") == 0) OK(farside_exit(7));
  if (rank == 1 && strcmp(ending, "check") == 0) OK(farside_flush(99));
  if (rank == 1 && strcmp(ending, "handler") == 0) OK(farside_call(handler, 0, NULL, 0, NULL));

  test_transfers();
  test_atomics_mutexes_and_counters();
  test_arrays();
  test_teams_and_collectives();
  test_messages();
  OK(farside_finish());
  REFUSED(farside_rank(FARSIDE_WORLD, &next), FARSIDE_MISUSE, "after finish");
  printf("rank %d passed\n", rank);
  return 0;
}
