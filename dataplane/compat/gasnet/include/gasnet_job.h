/* The calls that GASNet-EX has kept from GASNet-1. gasnetex.h is the header to include. */
#ifndef FARSIDE_GASNET_JOB_H
#define FARSIDE_GASNET_JOB_H

#include "gasnet_build.h"
#include "gasnet_fwd.h"
#include "gasnet_tools.h"

GASNETT_BEGIN_EXTERNC
#pragma GCC visibility push(default)

/* ---- Errors ----
 * A call that returns one of the first three has printed the reason. An error in a call that
 * returns no code prints the reason and aborts the job. */

#define GASNET_OK 0
#define GASNET_ERR_NOT_INIT 10001
#define GASNET_ERR_RESOURCE 10002
#define GASNET_ERR_BAD_ARG 10003
#define GASNET_ERR_NOT_READY 10004
#define GASNET_ERR_BARRIER_MISMATCH 10005

char* gasnet_ErrorName(int errval);
char* gasnet_ErrorDesc(int errval);

/* ---- The job ---- */

typedef struct {
  void* addr;
  uintptr_t size;
} gasnet_seginfo_t;

typedef struct {
  gex_Rank_t host;
  gex_Rank_t supernode;
  /* For a node of the caller's supernode: added to an address in that node's segment, it gives an
   * address that the caller can load from and store to. It is 0 until a segment is attached. */
  uintptr_t offset;
} gasnet_nodeinfo_t;

uintptr_t gasnet_getMaxLocalSegmentSize(void);
uintptr_t gasnet_getMaxGlobalSegmentSize(void);
int gasnet_getSegmentInfo(gasnet_seginfo_t* seginfo_table, int numentries);
int gasnet_getNodeInfo(gasnet_nodeinfo_t* nodeinfo_table, int numentries);
/* Reads node 0's environment as it was when the job began. */
char* gasnet_getenv(const char* name);

/* With code 0 it gives the other nodes a second to call it too. Those that have not, and that have
 * a handler for SIGQUIT, get that signal. exit() and returning from main do the same. */
__attribute__((noreturn)) void gasnet_exit(int exitcode);

/* ---- Polling ---- */

int gasnet_AMPoll(void);

typedef struct {
  uint64_t farside_state[5];
} farside_gasnet_waiter_t;
void farside_gasnet_begin_wait(farside_gasnet_waiter_t* waiter);
void farside_gasnet_step_wait(farside_gasnet_waiter_t* waiter);
void farside_gasnet_end_wait(farside_gasnet_waiter_t* waiter);

/* Spins, then yields, then sleeps. A handler ends the wait at once; a put or another thread's store
 * is noticed within 10 ms. */
#define GASNET_BLOCKUNTIL(cond)                    \
  do {                                             \
    if (!(cond)) {                                 \
      farside_gasnet_waiter_t farside_waiter;      \
      farside_gasnet_begin_wait(&farside_waiter);  \
      do {                                         \
        farside_gasnet_step_wait(&farside_waiter); \
      } while (!(cond));                           \
      farside_gasnet_end_wait(&farside_waiter);    \
    }                                              \
    __atomic_thread_fence(__ATOMIC_ACQUIRE);       \
  } while (0)

/* ---- Barriers ----
 * They complete no transfer. Before one returns it handles the messages that have arrived, which
 * include all that the nodes of the supernode sent before it. A wait's flags may differ from its
 * notify's; a wait that has an id is a mismatch if the nodes agreed on another. */

#define GASNET_BARRIERFLAG_ANONYMOUS 1
#define GASNET_BARRIERFLAG_MISMATCH 2
/* Anonymous on every node. */
#define GASNET_BARRIERFLAG_UNNAMED (GASNET_BARRIERFLAG_ANONYMOUS | 8)

void gasnet_barrier_notify(int id, int flags);
int gasnet_barrier_wait(int id, int flags);
int gasnet_barrier_try(int id, int flags);
/* A notify and a wait. */
int gasnet_barrier(int id, int flags);
/* Returns 0 and stores the last barrier's id if any node gave one, and otherwise returns 1. */
int gasnet_barrier_result(int* id);

/* ---- Threads ---- */

/* Finding a thread's state costs one load, so this is only a value that no other thread has. */
typedef void* gasnet_threadinfo_t;
#define GASNET_GET_THREADINFO() ((gasnet_threadinfo_t)&errno)
#define GASNET_POST_THREADINFO(info) \
  __attribute__((unused)) gasnet_threadinfo_t farside_threadinfo = (info)
#define GASNET_BEGIN_FUNCTION() GASNET_POST_THREADINFO(GASNET_GET_THREADINFO())

#define GASNET_WAIT_SPIN 0
#define GASNET_WAIT_BLOCK 1
#define GASNET_WAIT_SPINBLOCK 2 /* the default; it spins less where nodes outnumber cores */
int gasnet_set_waitmode(int wait_mode);

#pragma GCC visibility pop
GASNETT_END_EXTERNC

#endif
