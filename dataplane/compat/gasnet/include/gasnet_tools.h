/* GASNet's tools, version 1.20, on Farside. For C99 and C++. They work before gasnet_init and
 * without it. GASNet's README-tools says what each does. */
#ifndef FARSIDE_GASNET_TOOLS_H
#define FARSIDE_GASNET_TOOLS_H

/* Clients have come to count on these being included. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

#include "gasnet_atomics.h"
#include "gasnet_config.h"
#include "gasnet_portable_platform.h"

#define GASNETT_SPEC_VERSION_MAJOR 1
#define GASNETT_SPEC_VERSION_MINOR 20
#define GASNETT_RELEASE_VERSION_MAJOR GASNET_RELEASE_VERSION_MAJOR
#define GASNETT_RELEASE_VERSION_MINOR GASNET_RELEASE_VERSION_MINOR
#define GASNETT_RELEASE_VERSION_PATCH GASNET_RELEASE_VERSION_PATCH
#define GASNETT_CONFIG_STRING "TOOLS=FARSIDE,PTR=64bit,nodebug"

#define GASNETT_SYSTEM_TUPLE FARSIDE_GASNET_CPU "-linux-gnu"
#define GASNETT_CACHE_LINE_BYTES 64
#define GASNETT_PAGESIZE GASNET_PAGESIZE
#define GASNETT_PAGESHIFT 12
/* Clients size tables by it. Farside has no limit of its own. */
#define GASNETT_MAX_THREADS 256

/* ---- Annotations ---- */

#ifdef __cplusplus
#define GASNETT_BEGIN_EXTERNC extern "C" {
#define GASNETT_END_EXTERNC }
#define GASNETT_EXTERNC extern "C"
#else
#define GASNETT_BEGIN_EXTERNC
#define GASNETT_END_EXTERNC
#define GASNETT_EXTERNC
#endif

#define GASNETT_INLINE(name) __attribute__((__always_inline__)) static inline
#define GASNETT_NEVER_INLINE(name, declarator) __attribute__((__noinline__)) declarator
#define GASNETT_RESTRICT __restrict__
#define GASNETT_FORMAT_PRINTF(name, format, first, declarator) \
  __attribute__((__format__(__printf__, format, first))) declarator
#define GASNETT_FORMAT_PRINTF_FUNCPTR GASNETT_FORMAT_PRINTF
#define GASNETT_NORETURN __attribute__((__noreturn__))
#define GASNETT_MALLOC __attribute__((__malloc__))
#define GASNETT_PURE __attribute__((__pure__))
#define GASNETT_CONST __attribute__((__const__))
#define GASNETT_HOT __attribute__((__hot__))
#define GASNETT_COLD __attribute__((__cold__))
#define GASNETT_DEPRECATED __attribute__((__deprecated__))
#define GASNETT_WARN_UNUSED_RESULT __attribute__((__warn_unused_result__))
#define GASNETT_USED __attribute__((__used__))
#define GASNETT_NORETURNP(name)
#define GASNETT_MALLOCP(name)
#define GASNETT_PUREP(name)
#define GASNETT_CONSTP(name)
#define GASNETT_IDENT(name, text) static const volatile char name[] GASNETT_USED = text

#define GASNETT_PREDICT_TRUE(condition) __builtin_expect(!!(condition), 1)
#define GASNETT_PREDICT_FALSE(condition) __builtin_expect(!!(condition), 0)
#define gasnett_constant_p __builtin_constant_p
#define gasnett_unreachable __builtin_unreachable
#define gasnett_assume(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define GASNETT_FALLTHROUGH __attribute__((__fallthrough__));
#define GASNETT_UNUSED_ARGS1(a) ((void)(a))
#define GASNETT_UNUSED_ARGS2(a, ...) ((void)(a), GASNETT_UNUSED_ARGS1(__VA_ARGS__))
#define GASNETT_UNUSED_ARGS3(a, ...) ((void)(a), GASNETT_UNUSED_ARGS2(__VA_ARGS__))
#define GASNETT_UNUSED_ARGS4(a, ...) ((void)(a), GASNETT_UNUSED_ARGS3(__VA_ARGS__))
#define GASNETT_UNUSED_ARGS5(a, ...) ((void)(a), GASNETT_UNUSED_ARGS4(__VA_ARGS__))
#define GASNETT_UNUSED_ARGS6(a, ...) ((void)(a), GASNETT_UNUSED_ARGS5(__VA_ARGS__))
#define GASNETT_UNUSED_ARGS7(a, ...) ((void)(a), GASNETT_UNUSED_ARGS6(__VA_ARGS__))
#define GASNETT_UNUSED_ARGS8(a, ...) ((void)(a), GASNETT_UNUSED_ARGS7(__VA_ARGS__))
#define GASNETT_USE_PRAGMA_GCC_DIAGNOSTIC 1
#define GASNETT_CURRENT_FUNCTION __func__

/* GASNet's headers define these with no prefix, and clients use them. */
#ifndef if_pt
#define if_pt(condition) if (GASNETT_PREDICT_TRUE(condition))
#define if_pf(condition) if (GASNETT_PREDICT_FALSE(condition))
#endif
#define FARSIDE_GASNET_QUOTED(text) #text
#define FARSIDE_GASNET_JOINED(left, right) left##right
#ifndef _STRINGIFY
#define _STRINGIFY(text) FARSIDE_GASNET_QUOTED(text)
#endif
#ifndef _CONCAT
#define _CONCAT(left, right) FARSIDE_GASNET_JOINED(left, right)
#endif
#ifndef PRIuSZ
#define PRIuSZ "zu"
#define PRIdSZ "zd"
#define PRIxSZ "zx"
#define PRIdPD "td"
#endif
#ifndef MIN
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#endif
#ifndef MAX
#define MAX(x, y) ((x) > (y) ? (x) : (y))
#endif

/* ---- Tracing ----
 * As in a GASNet that was built without it. `farside trace` is Farside's own. */

#define GASNETT_TRACE_ENABLED 0
#define GASNETT_TRACE_PRINTF(...) ((void)0)
#define GASNETT_TRACE_PRINTF_FORCE(...) ((void)0)
#define GASNETT_TRACE_SETSOURCELINE(file, line) ((void)0)
#define GASNETT_TRACE_GETSOURCELINE(file, line) ((void)0)
#define GASNETT_TRACE_FREEZESOURCELINE() ((void)0)
#define GASNETT_TRACE_UNFREEZESOURCELINE() ((void)0)
#define GASNETT_TRACE_GETMASK() ""
#define GASNETT_TRACE_SETMASK(mask) ((void)0)
#define GASNETT_STATS_PRINTF(...) ((void)0)
#define GASNETT_STATS_PRINTF_FORCE(...) ((void)0)
#define GASNETT_STATS_DUMP(reset) ((void)0)
#define GASNETT_STATS_GETMASK() ""
#define GASNETT_STATS_SETMASK(mask) ((void)0)
#define GASNETT_TRACE_GET_TRACELOCAL() 0
#define GASNETT_TRACE_SET_TRACELOCAL(value) ((void)0)
#define gasnett_performance_warning_str() ""

GASNETT_BEGIN_EXTERNC
#pragma GCC visibility push(default)

/* ---- Time ---- */

/* A tick is a nanosecond of CLOCK_MONOTONIC. */
typedef uint64_t gasnett_tick_t;
#define GASNETT_TICK_MIN ((gasnett_tick_t)0)
#define GASNETT_TICK_MAX ((gasnett_tick_t)-1)
gasnett_tick_t gasnett_ticks_now(void);
#define gasnett_ticks_to_ns(ticks) ((uint64_t)(ticks))
#define gasnett_ticks_to_us(ticks) (gasnett_ticks_to_ns(ticks) / 1000)
double gasnett_tick_granularityus(void);
double gasnett_tick_overheadus(void);
uint64_t gasnett_gettimeofday_us(void);
int gasnett_nsleep(uint64_t nanoseconds);

/* ---- Threads ----
 * The locks lock in every threading mode. An error in one aborts the job. */

void farside_gasnet_check(int error, const char* call);
#define FARSIDE_GASNET_CHECKED(call) farside_gasnet_check(call, #call)

typedef pthread_mutex_t gasnett_mutex_t;
#define GASNETT_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define gasnett_mutex_init(mutex) FARSIDE_GASNET_CHECKED(pthread_mutex_init(mutex, NULL))
#define gasnett_mutex_destroy(mutex) FARSIDE_GASNET_CHECKED(pthread_mutex_destroy(mutex))
#define gasnett_mutex_destroy_ignoreerr pthread_mutex_destroy
#define gasnett_mutex_lock(mutex) FARSIDE_GASNET_CHECKED(pthread_mutex_lock(mutex))
#define gasnett_mutex_unlock(mutex) FARSIDE_GASNET_CHECKED(pthread_mutex_unlock(mutex))
#define gasnett_mutex_trylock pthread_mutex_trylock

typedef pthread_cond_t gasnett_cond_t;
#define GASNETT_COND_INITIALIZER PTHREAD_COND_INITIALIZER
#define gasnett_cond_init(cond) FARSIDE_GASNET_CHECKED(pthread_cond_init(cond, NULL))
#define gasnett_cond_destroy(cond) FARSIDE_GASNET_CHECKED(pthread_cond_destroy(cond))
#define gasnett_cond_signal(cond) FARSIDE_GASNET_CHECKED(pthread_cond_signal(cond))
#define gasnett_cond_broadcast(cond) FARSIDE_GASNET_CHECKED(pthread_cond_broadcast(cond))
#define gasnett_cond_wait(cond, mutex) FARSIDE_GASNET_CHECKED(pthread_cond_wait(cond, mutex))

/* Room for a pthread_rwlock_t, which strict C99 hides. */
typedef struct {
  uint64_t farside_state[8];
} gasnett_rwlock_t;
#define GASNETT_RWLOCK_INITIALIZER \
  {                                \
    { 0 }                          \
  }
void gasnett_rwlock_init(gasnett_rwlock_t* lock);
void gasnett_rwlock_destroy(gasnett_rwlock_t* lock);
void gasnett_rwlock_rdlock(gasnett_rwlock_t* lock);
void gasnett_rwlock_wrlock(gasnett_rwlock_t* lock);
int gasnett_rwlock_tryrdlock(gasnett_rwlock_t* lock);
int gasnett_rwlock_trywrlock(gasnett_rwlock_t* lock);
void gasnett_rwlock_unlock(gasnett_rwlock_t* lock);

/* Only GASNet's debugging builds check these. */
#define gasnett_mutex_assertlocked(lock) ((void)0)
#define gasnett_mutex_assertunlocked(lock) ((void)0)
#define gasnett_rwlock_assertrdlocked(lock) ((void)0)
#define gasnett_rwlock_assertwrlocked(lock) ((void)0)
#define gasnett_rwlock_assertlocked(lock) ((void)0)
#define gasnett_rwlock_assertunlocked(lock) ((void)0)

#define GASNETT_THREADKEY_DECLARE(key) extern __thread void* key##_farside
#define GASNETT_THREADKEY_DEFINE(key) __thread void* key##_farside = NULL
#define gasnett_threadkey_init(key) ((void)0)
#define gasnett_threadkey_get(key) (key##_farside)
#define gasnett_threadkey_set(key, value) ((void)(key##_farside = (value)))
#define gasnett_threadkey_get_noinit gasnett_threadkey_get
#define gasnett_threadkey_set_noinit gasnett_threadkey_set

/* GASNet has two unused functions of these names, which Realm refers to so that they draw no
 * warning. */
enum { _gasneti_threadkey_init, _gasnett_trace_printf_noop };

/* ---- The environment ----
 * A variable is node 0's where that has it, as for gasnet_getenv, and otherwise this process's. A
 * value that cannot be read aborts the job. */

char* gasnett_getenv(const char* name);
char* gasnett_getenv_withdefault(const char* name, const char* fallback);
int gasnett_getenv_yesno_withdefault(const char* name, int fallback);
int64_t gasnett_getenv_int_withdefault(const char* name, int64_t fallback, uint64_t size_unit);
double gasnett_getenv_dbl_withdefault(const char* name, double fallback);
void gasnett_setenv(const char* name, const char* value);
void gasnett_unsetenv(const char* name);
int64_t gasnett_parse_int(const char* text, uint64_t size_unit);
char* gasnett_format_number(int64_t value, char* buffer, size_t room, int is_size);

int gasnett_verboseenv(void);
void gasnett_envstr_display(const char* name, const char* value, int is_default);
void gasnett_envint_display(const char* name, int64_t value, int is_default, int is_size);
void gasnett_envdbl_display(const char* name, double value, int is_default);

/* ---- Debugging ---- */

typedef struct {
  const char* name;
  int (*fnp)(int fd);
  int threadsupport;
} gasnett_backtrace_type_t;
/* A client may define it. It is used if GASNET_BACKTRACE_TYPE names it. */
extern gasnett_backtrace_type_t gasnett_backtrace_user;

void gasnett_backtrace_init(const char* program);
int gasnett_print_backtrace(int fd);
extern int (*gasnett_print_backtrace_ifenabled)(int fd);
void gasnett_freezeForDebuggerNow(volatile int* flag, const char* flag_name);
void gasnett_freezeForDebuggerErr(void);
GASNETT_NORETURN GASNETT_FORMAT_PRINTF(, 1, 2, void gasnett_fatalerror(const char* format, ...));
#define gasnett_fatalerror_nopos gasnett_fatalerror
GASNETT_NORETURN void gasnett_killmyprocess(int exit_code);

char* farside_gasnet_location(const char* function, const char* file, int line);
#define gasnett_current_loc farside_gasnet_location(__func__, __FILE__, __LINE__)

/* ---- The system ---- */

#define gasnett_release_version()                                                        \
  ((uint64_t)GASNET_RELEASE_VERSION_MAJOR * 10000 + GASNET_RELEASE_VERSION_MINOR * 100 + \
   GASNET_RELEASE_VERSION_PATCH)
#define gasnett_release_version_str()      \
  _STRINGIFY(GASNET_RELEASE_VERSION_MAJOR) \
  "." _STRINGIFY(GASNET_RELEASE_VERSION_MINOR) "." _STRINGIFY(GASNET_RELEASE_VERSION_PATCH)
const char* gasnett_exe_name(void);
const char* gasnett_gethostname(void);
int gasnett_cpu_count(void);
uint64_t gasnett_getPhysMemSz(int failure_is_fatal);
#define gasnett_isLittleEndian() 1
#define GASNETT_SET_AFFINITY_SUPPORT 1
int gasnett_set_affinity(int cpu);
#define gasnett_sched_yield() ((void)sched_yield())
void gasnett_flush_streams(void);
void gasnett_close_streams(void);
int gasnett_maximize_rlimit(int resource, const char* name);
int gasnett_maximize_rlimits(void);
void* gasnett_mmap(uintptr_t bytes);

typedef void (*gasnett_sighandlerfn_t)(int);
gasnett_sighandlerfn_t gasnett_reghandler(int signal_number, gasnett_sighandlerfn_t handler);

/* ---- Bytes ---- */

uint64_t gasnett_checksum(const void* bytes, int count);
size_t gasnett_count0s(const void* bytes, size_t count);
size_t gasnett_count0s_copy(void* to, const void* from, size_t count);
int gasnett_count0s_uint32_t(uint32_t value);
int gasnett_count0s_uint64_t(uint64_t value);
#define gasnett_count0s_uintptr_t gasnett_count0s_uint64_t

#pragma GCC visibility pop
GASNETT_END_EXTERNC

#endif
