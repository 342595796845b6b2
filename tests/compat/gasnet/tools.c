/* gasnet_tools.h, in a program that never calls gasnet_init. With a name for argument, it prints
 * that variable as a size. */

#include <gasnet_tools.h>
#include <sys/resource.h>

#include "../check.h"

enum { kThreads = 4, kRounds = 20000 };

static gasnett_atomic_t counted = gasnett_atomic_init(0);
static gasnett_atomic64_t swapped = gasnett_atomic64_init(1ULL << 40);
static gasnett_mutex_t mutex = GASNETT_MUTEX_INITIALIZER;
static gasnett_cond_t all_done = GASNETT_COND_INITIALIZER;
static gasnett_rwlock_t rwlock = GASNETT_RWLOCK_INITIALIZER;
static int under_mutex, under_rwlock;
GASNETT_THREADKEY_DECLARE(key);
GASNETT_THREADKEY_DEFINE(key);

static void* count(void* own) {
  CHECK(gasnett_threadkey_get(key) == NULL);
  gasnett_threadkey_set(key, own);
  for (int round = 0; round < kRounds; ++round) {
    gasnett_atomic_increment(&counted, 0);
    uint64_t old = 0;
    do old = gasnett_atomic64_read(&swapped, GASNETT_ATOMIC_MB_PRE);
    while (!gasnett_atomic64_compare_and_swap(&swapped, old, old + 1, GASNETT_ATOMIC_ACQ_IF_TRUE));
    gasnett_rwlock_wrlock(&rwlock);
    ++under_rwlock;
    gasnett_rwlock_unlock(&rwlock);
  }
  gasnett_mutex_lock(&mutex);
  if (++under_mutex == kThreads) gasnett_cond_broadcast(&all_done);
  while (under_mutex < kThreads) gasnett_cond_wait(&all_done, &mutex);
  gasnett_mutex_unlock(&mutex);
  CHECK(gasnett_threadkey_get(key) == own);
  return NULL;
}

static void test_threads(void) {
  pthread_t threads[kThreads];
  for (int each = 0; each < kThreads; ++each)
    pthread_create(threads + each, NULL, count, (char*)&counted + each);
  for (int each = 0; each < kThreads; ++each) pthread_join(threads[each], NULL);
  CHECK(gasnett_atomic_swap(&counted, 1, 0) == kThreads * kRounds &&
        under_rwlock == kThreads * kRounds);
  CHECK(gasnett_atomic64_read(&swapped, 0) == (1ULL << 40) + kThreads * kRounds);
  CHECK(gasnett_atomic_decrement_and_test(&counted, 0) &&
        !gasnett_atomic_decrement_and_test(&counted, 0));
  CHECK(gasnett_atomic_read(&counted, 0) == GASNETT_ATOMIC_MAX);
  CHECK(gasnett_atomic_signed(gasnett_atomic_subtract(&counted, 4, 0)) == -5);
  gasnett_rwlock_rdlock(&rwlock);
  CHECK(gasnett_rwlock_trywrlock(&rwlock) == EBUSY && gasnett_rwlock_tryrdlock(&rwlock) == 0);
}

static void test_variables(void) {
  char text[32];
  CHECK(gasnett_parse_int(" 1.5 gb\r\n", 1) == 3 << 29 &&
        gasnett_parse_int("64MiB", 1) == 64 << 20);
  CHECK(gasnett_parse_int("3", 1024) == 3072 && gasnett_parse_int("-0x10", 0) == -16);
  CHECK(gasnett_parse_int("9223372036854775807", 0) == INT64_MAX);
  CHECK(strcmp(gasnett_format_number(5 << 20, text, sizeof text, 1), "5 MB") == 0);
  CHECK(strcmp(gasnett_format_number(1025, text, sizeof text, 1), "1025 B") == 0);
  gasnett_setenv("TOOLS_VALUE", "3 / 8 ");
  CHECK(gasnett_getenv_dbl_withdefault("TOOLS_VALUE", 0) == 0.375);
  gasnett_setenv("TOOLS_VALUE", "No");
  CHECK(!gasnett_getenv_yesno_withdefault("TOOLS_VALUE", 1));
  gasnett_unsetenv("TOOLS_VALUE");
  CHECK(gasnett_getenv_yesno_withdefault("TOOLS_VALUE", 1));
  CHECK(gasnett_getenv_int_withdefault("TOOLS_VALUE", -3, 1024) == -3);
  CHECK(strcmp(gasnett_getenv_withdefault("TOOLS_VALUE", "else"), "else") == 0);
}

static void test_system(void) {
  const gasnett_tick_t began = gasnett_ticks_now();
  CHECK(gasnett_nsleep(2000000) == 0 && gasnett_ticks_to_us(gasnett_ticks_now() - began) >= 2000);
  CHECK(gasnett_tick_granularityus() > 0 && gasnett_tick_overheadus() > 0);
  CHECK(gasnett_cpu_count() > 0 && gasnett_getPhysMemSz(1) > 1 << 20 && *gasnett_gethostname());
  CHECK(strstr(gasnett_current_loc, "test_system() at ") != NULL);
  CHECK(gasnett_count0s_uint32_t(0x100) == 3 && gasnett_count0s_uint64_t(0x100) == 7);
  CHECK(gasnett_checksum("ab", 2) != gasnett_checksum("ba", 2));
  CHECK(PLATFORM_OS_LINUX && PLATFORM_COMPILER_VERSION_GE(4, 0, 0));

  struct rlimit limit;
  getrlimit(RLIMIT_CPU, &limit);
  limit.rlim_cur = 1000;
  setrlimit(RLIMIT_CPU, &limit);
  CHECK(gasnett_maximize_rlimits() && getrlimit(RLIMIT_CPU, &limit) == 0);
  CHECK(limit.rlim_cur == limit.rlim_max);
}

int main(int argc, char** argv) {
  if (argc > 1) return printf("%" PRId64 "\n", gasnett_getenv_int_withdefault(argv[1], 0, 1)) < 0;
  test_threads();
  test_variables();
  test_system();
  return 0;
}
