/* Plays the scene that its argument names: a way to end a job, or a mistake. */

#include <gasnet.h>
#include <gasnet_coll.h>
#include <gasnet_vis.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"

enum { kExit = 128, kReplyTwice = 129, kNothing = 130, kUnregistered = 131 };

static const char* scene;
static gasnet_node_t me;
static char* base;
static int replies;

static int is(const char* name) { return strcmp(scene, name) == 0; }

static void barrier(void) { gasnet_barrier(0, GASNET_BARRIERFLAG_ANONYMOUS); }

static void show(const char* what, int code) { printf("%s: %s\n", what, gasnet_ErrorName(code)); }

static void on_exit_message(gasnet_token_t token) { gasnet_exit(token != NULL ? 12 : 1); }

static void on_reply_twice(gasnet_token_t token) {
  show("poll in a handler", gasnet_AMPoll());
  show("first reply", gasnet_AMReplyShort0(token, kNothing));
  show("second reply", gasnet_AMReplyShort0(token, kNothing));
}

static void on_nothing(gasnet_token_t token) { replies += token != NULL; }

static gasnet_handlerentry_t table[] = {
    {kExit, on_exit_message}, {kReplyTwice, on_reply_twice}, {kNothing, on_nothing}};

/* NOLINTBEGIN(bugprone-signal-handler): GASNet programs clean up and exit in this handler. */
static void on_sigquit(int number) {
  printf("%d got signal %d\n", me, number);
  gasnet_exit(99);
}
/* NOLINTEND(bugprone-signal-handler) */

static void say_goodbye(void) { printf("%d ran its exit handler\n", me); }

__attribute__((noinline)) static void* wait_forever(void* unused) {
  GASNET_BLOCKUNTIL(replies < 0);
  return unused;
}

static void compute_forever(void) {
  for (;;) nap_ms(1);
}

static void make_early_mistakes(void) {
  gasnet_handlerentry_t reserved = {127, on_nothing};
  gasnet_handlerentry_t twice[] = {{200, on_nothing}, {200, on_nothing}};
  gasnet_handlerentry_t many[129];
  for (int entry = 0; entry < COUNT(many); ++entry)
    many[entry] = (gasnet_handlerentry_t){0, on_nothing};
  show("second init", gasnet_init(NULL, NULL));
  show("early poll", gasnet_AMPoll());
  show("early request", gasnet_AMRequestShort0(0, kNothing));
  show("early query", gasnet_getSegmentInfo(NULL, 0));
  show("reserved index", gasnet_attach(&reserved, 1, 0, 0));
  show("index twice", gasnet_attach(twice, 2, 0, 0));
  show("too many handlers", gasnet_attach(many, COUNT(many), 0, 0));
  show("odd size", gasnet_attach(NULL, 0, 100, 0));
  show("huge size", gasnet_attach(many, 1, (uintptr_t)1 << 46, 0));
  CHECK(many[0].index == 0);
}

static void make_late_mistakes(void) {
  static char big[65537];
  show("second attach", gasnet_attach(NULL, 0, 0, 0));
  show("no such node", gasnet_AMRequestShort0(7, kNothing));
  show("big medium", gasnet_AMRequestMedium0(0, kNothing, big, sizeof big));
  show("long outside", gasnet_AMRequestLong0(0, kNothing, big, 2, base + GASNET_PAGESIZE - 1));
  show("wait mode", gasnet_set_waitmode(17));
  show("many arguments", gasnet_AMRequestShort(0, kNothing, 17));
  gasnet_AMRequestShort0(0, kReplyTwice);
  GASNET_BLOCKUNTIL(replies == 1);
}

static void make_bulk_mistake(void) {
  enum { kFlags = GASNET_COLL_IN_MYSYNC | GASNET_COLL_OUT_MYSYNC | GASNET_COLL_LOCAL };
  char bytes[16] = {0};
  const gasnet_memvec_t far = {base, 4}, near = {bytes, 3};
  const size_t counts[] = {1, 2}, page = GASNET_PAGESIZE, one = 1;
  if (is("uneven_lists")) gasnet_putv_bulk(0, 1, &far, 1, &near);
  if (is("stride_outside")) gasnet_gets_bulk(bytes, &one, 0, base, &page, counts, 1);
  if (is("no_coll_init")) gasnet_coll_broadcast(GASNET_TEAM_ALL, bytes, 0, bytes, 1, kFlags);
  gasnet_coll_init(NULL, 0, NULL, 0, 0);
  if (is("no_flags")) gasnet_coll_broadcast(GASNET_TEAM_ALL, bytes, 0, bytes, 1, GASNET_COLL_LOCAL);
  if (is("no_image")) gasnet_coll_scatter(GASNET_TEAM_ALL, bytes, 2, bytes, 1, kFlags);
  if (is("no_function"))
    gasnet_coll_reduce(GASNET_TEAM_ALL, 0, bytes, bytes, 0, 0, 1, 1, 0, 0, kFlags);
  if (is("fatal")) gasnett_fatalerror("out of %s", "cheese");
}

static int own_backtrace(int fd) { return dprintf(fd, "the client's own backtrace\n") < 0; }
gasnett_backtrace_type_t gasnett_backtrace_user = {"OWN", own_backtrace, 1};

__attribute__((noinline)) static int overflow_stack(volatile char* outer) {
  volatile char frame[1024] = {0};
  return *outer != 0 ? 0 : overflow_stack(frame) + frame[1];
}

/* The block is too large for a thread's cache, so that `free` fails with the heap's lock held. */
static void free_twice(void) {
  void (*volatile release)(void*) = free;
  void* volatile block = malloc(5000);
  void* volatile next = malloc(5000);
  release(block);
  release(block);
  release(next);
}

__attribute__((noinline)) static void make_fatal_mistake(void) {
  if (is("overflow")) overflow_stack(&(char){0});
  if (is("free_twice")) free_twice();
  make_bulk_mistake();
  if (is("segfault")) raise(SIGSEGV);
  gasnet_hsl_t lock = GASNET_HSL_INITIALIZER;
  char bytes[16] = {0};
  if (is("put_outside")) gasnet_put(0, base + GASNET_PAGESIZE - 8, bytes, 16);
  if (is("get_before")) gasnet_get_nbi(bytes, 0, base - 1, 1);
  if (is("memset_outside")) gasnet_memset(0, base, 0, SIZE_MAX);
  if (is("no_node")) gasnet_put_nb(2, base, bytes, 1);
  if (is("wide_value")) gasnet_put_val(0, base, 0, 9);
  if (is("reserved_handler")) gasnet_AMRequestShort0(0, 127);
  if (is("unregistered_handler")) gasnet_AMRequestShort0(0, kUnregistered);
  if (is("wait_alone")) gasnet_barrier_wait(0, 0);
  for (int time = 0; time < 2; ++time) {
    if (is("notify_twice")) gasnet_barrier_notify(0, 0);
    if (is("nested_region")) gasnet_begin_nbi_accessregion();
    if (is("lock_twice")) gasnet_hsl_lock(&lock);
  }
  if (is("put_under_lock")) {
    gasnet_hsl_lock(&lock);
    gasnet_put(0, base, bytes, 1);
  }
}

/* Node 1 ends the job while node 0 waits and node 2 computes, or all end it together. */
static int end_job(void) {
  if (is("together") || is("return_together")) {
    if (me == 0) nap_ms(150);
    printf("%d is done\n", me);
    if (is("together")) gasnet_exit(0);
    return 0;
  }
  if (is("one_objects")) gasnet_exit(me == 1 ? 3 : 0);
  if (is("terminated")) printf("%d is ready as %d\n", me, getpid());
  if (is("terminated")) fflush(stdout);
  if (me == 1) {
    if (is("exit")) gasnet_exit(256 + 5);
    if (is("exit_zero")) gasnet_exit(0);
    if (is("return")) return 7;
    if (is("crash")) raise(SIGKILL);
    if (is("exit_in_handler")) gasnet_AMRequestShort0(1, kExit);
    make_fatal_mistake();
  }
  if (me == 2) compute_forever();
  wait_forever(NULL);
  return 1;
}

int main(int argc, char** argv) {
  if (argc > 2 && strcmp(argv[2], "a,b") == 0) argv[2][1] = 0;
  scene = argv[1];
  if (is("mistakes")) show("attach before init", gasnet_attach(NULL, 0, 0, 0));
  if (argc > 3) signal(SIGQUIT, on_sigquit);
  if (argc > 3 && strcmp(argv[3], "crashes") == 0) signal(SIGSYS, on_sigquit);
  gasnet_init(&argc, &argv);
  me = gasnet_mynode();
  if (is("mistakes")) make_early_mistakes();
  if (is("exit_early")) gasnet_exit(4);
  if (is("limit")) printf("%zu for %d, %s\n", gasnet_getMaxLocalSegmentSize(), me, argv[argc - 1]);
  if (is("limit")) gasnet_exit(gasnet_attach(NULL, 0, 1 << 20, 0) != GASNET_OK);
  if (argc == 3) signal(SIGQUIT, on_sigquit);
  atexit(say_goodbye);

  CHECK(gasnet_attach(table, COUNT(table), me == 2 ? 0 : GASNET_PAGESIZE, 0) == GASNET_OK);
  gasnet_seginfo_t segment;
  gasnet_getSegmentInfo(&segment, 1);
  base = segment.addr;
#ifdef GASNET_PAR
  pthread_t poller;
  pthread_create(&poller, NULL, wait_forever, NULL);
#endif
  if (is("mistakes")) make_late_mistakes();
  if (is("fork")) {
    const pid_t child = fork();
    if (child == 0) exit(9);
    CHECK(waitpid(child, NULL, 0) == child);
  }
  printf("%d has unflushed output\n", me);
  barrier();
  return is("mistakes") || is("fork") ? 0 : end_job();
}
