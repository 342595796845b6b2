/* GASNet-1's core and extended interface, on Farside. For C99 and C++.
 *
 * The GASNet specification says what each call does. The comments here give what it leaves to an
 * implementation. Names that begin with farside_ or FARSIDE_ are not for clients. */
#ifndef FARSIDE_GASNET_H
#define FARSIDE_GASNET_H

#include "gasnet_tools.h"

/* ---- Configuration ---- */

#if defined(GASNET_SEQ) + defined(GASNET_PARSYNC) + defined(GASNET_PAR) > 1
#error "Define at most one of GASNET_SEQ, GASNET_PARSYNC and GASNET_PAR."
#elif defined(GASNET_PAR)
#undef GASNET_PAR
#define GASNET_PAR 1
#define FARSIDE_GASNET_THREADS "PAR"
#elif defined(GASNET_PARSYNC)
#undef GASNET_PARSYNC
#define GASNET_PARSYNC 1
#define FARSIDE_GASNET_THREADS "PARSYNC"
#else
#undef GASNET_SEQ
#define GASNET_SEQ 1
#define FARSIDE_GASNET_THREADS "SEQ"
#endif

/* The two kinds of segment are the same here. */
#if defined(GASNET_SEGMENT_EVERYTHING)
#error "Farside does not support GASNET_SEGMENT_EVERYTHING; use GASNET_SEGMENT_FAST or _LARGE."
#elif defined(GASNET_SEGMENT_FAST) && defined(GASNET_SEGMENT_LARGE)
#error "Define at most one of GASNET_SEGMENT_FAST and GASNET_SEGMENT_LARGE."
#elif defined(GASNET_SEGMENT_LARGE)
#undef GASNET_SEGMENT_LARGE
#define GASNET_SEGMENT_LARGE 1
#define FARSIDE_GASNET_SEGMENT "LARGE"
#else
#undef GASNET_SEGMENT_FAST
#define GASNET_SEGMENT_FAST 1
#define FARSIDE_GASNET_SEGMENT "FAST"
#endif

#define GASNET_SPEC_VERSION_MAJOR 1
#define GASNET_SPEC_VERSION_MINOR 8
#define GASNET_VERSION GASNET_SPEC_VERSION_MAJOR

#define GASNET_CONDUIT_FARSIDE 1
#define GASNET_CONDUIT_NAME FARSIDE
#define GASNET_CONDUIT_NAME_STR "FARSIDE"
#define GASNET_CORE_NAME FARSIDE
#define GASNET_CORE_NAME_STR "FARSIDE"
#define GASNET_CORE_VERSION 1.0
#define GASNET_CORE_VERSION_STR "1.0"
#define GASNET_EXTENDED_NAME FARSIDE
#define GASNET_EXTENDED_NAME_STR "FARSIDE"
#define GASNET_EXTENDED_VERSION 1.0
#define GASNET_EXTENDED_VERSION_STR "1.0"
#define GASNET_CONFIG_STRING                                     \
  "SPEC=1.8,CONDUIT=FARSIDE,THREADMODEL=" FARSIDE_GASNET_THREADS \
  ",SEGMENT"                                                     \
  "=" FARSIDE_GASNET_SEGMENT

#define GASNET_MAXNODES 1048576
#define GASNET_ALIGNED_SEGMENTS 0

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Types ---- */

typedef uint32_t gasnet_node_t;
typedef uint8_t gasnet_handler_t;
typedef int32_t gasnet_handlerarg_t;
typedef void* gasnet_token_t;

typedef uintptr_t gasnet_register_value_t;
#define SIZEOF_GASNET_REGISTER_VALUE_T __SIZEOF_POINTER__

typedef struct farside_gasnet_handle* gasnet_handle_t;
#define GASNET_INVALID_HANDLE ((gasnet_handle_t)0)

typedef struct {
  gasnet_register_value_t farside_value;
  struct farside_gasnet_value* farside_pending;
} gasnet_valget_handle_t;

#pragma GCC diagnostic push
#ifndef __cplusplus
#pragma GCC diagnostic ignored "-Wstrict-prototypes"
#endif
typedef struct {
  gasnet_handler_t index; /* 128 to 255, or 0 for the highest that is free */
  void (*fnptr)();
} gasnet_handlerentry_t;
#pragma GCC diagnostic pop

typedef struct {
  void* addr;
  uintptr_t size;
} gasnet_seginfo_t;

typedef struct {
  gasnet_node_t host;
  gasnet_node_t supernode;
  /* For a node of the caller's supernode: added to an address in that node's segment, it gives an
   * address that the caller can load from and store to. It is 0 before gasnet_attach. */
  uintptr_t offset;
} gasnet_nodeinfo_t;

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

/* Passing the configuration puts it in the program's file, as the specification asks. */
int farside_gasnet_init(int concurrent, const char* configuration);

static inline int gasnet_init(int* argc, char*** argv) {
  (void)argc;
  (void)argv;
#ifdef GASNET_PAR
  return farside_gasnet_init(1, GASNET_CONFIG_STRING);
#else
  return farside_gasnet_init(0, GASNET_CONFIG_STRING);
#endif
}

/* The segment has exactly `segsize` bytes, or the call fails. `minheapoffset` has no effect. */
int gasnet_attach(gasnet_handlerentry_t* table, int numentries, uintptr_t segsize,
                  uintptr_t minheapoffset);
uintptr_t gasnet_getMaxLocalSegmentSize(void);
uintptr_t gasnet_getMaxGlobalSegmentSize(void);

/* With code 0 it gives the other nodes a second to call it too. Those that have not, and that have
 * a handler for SIGQUIT, get that signal. exit() and returning from main do the same. */
__attribute__((noreturn)) void gasnet_exit(int exitcode);

gasnet_node_t gasnet_mynode(void);
gasnet_node_t gasnet_nodes(void);
int gasnet_getSegmentInfo(gasnet_seginfo_t* seginfo_table, int numentries);
int gasnet_getNodeInfo(gasnet_nodeinfo_t* nodeinfo_table, int numentries);
/* Reads node 0's environment as it was in gasnet_init. */
char* gasnet_getenv(const char* name);

/* ---- Active messages ---- */

#define gasnet_AMMaxArgs() ((size_t)16)
#define gasnet_AMMaxMedium() ((size_t)65536)
/* Only the segment limits a long message, but clients keep these in an int. */
#define gasnet_AMMaxLongRequest() ((size_t)0x7fffffff)
#define gasnet_AMMaxLongReply() gasnet_AMMaxLongRequest()

int farside_gasnet_request_short(gasnet_node_t dest, gasnet_handler_t handler,
                                 const gasnet_handlerarg_t* args, size_t count);
int farside_gasnet_request_medium(gasnet_node_t dest, gasnet_handler_t handler,
                                  const void* source_addr, size_t nbytes,
                                  const gasnet_handlerarg_t* args, size_t count);
int farside_gasnet_request_long(gasnet_node_t dest, gasnet_handler_t handler,
                                const void* source_addr, size_t nbytes, void* dest_addr,
                                const gasnet_handlerarg_t* args, size_t count);
int farside_gasnet_request_long_async(gasnet_node_t dest, gasnet_handler_t handler,
                                      const void* source_addr, size_t nbytes, void* dest_addr,
                                      const gasnet_handlerarg_t* args, size_t count);
int farside_gasnet_reply_short(gasnet_token_t token, gasnet_handler_t handler,
                               const gasnet_handlerarg_t* args, size_t count);
int farside_gasnet_reply_medium(gasnet_token_t token, gasnet_handler_t handler,
                                const void* source_addr, size_t nbytes,
                                const gasnet_handlerarg_t* args, size_t count);
int farside_gasnet_reply_long(gasnet_token_t token, gasnet_handler_t handler,
                              const void* source_addr, size_t nbytes, void* dest_addr,
                              const gasnet_handlerarg_t* args, size_t count);

/* FARSIDE_GASNET_EACH_3(F) is F(0) F(1) F(2). */
#define FARSIDE_GASNET_EACH_0(F)
#define FARSIDE_GASNET_EACH_1(F) FARSIDE_GASNET_EACH_0(F) F(0)
#define FARSIDE_GASNET_EACH_2(F) FARSIDE_GASNET_EACH_1(F) F(1)
#define FARSIDE_GASNET_EACH_3(F) FARSIDE_GASNET_EACH_2(F) F(2)
#define FARSIDE_GASNET_EACH_4(F) FARSIDE_GASNET_EACH_3(F) F(3)
#define FARSIDE_GASNET_EACH_5(F) FARSIDE_GASNET_EACH_4(F) F(4)
#define FARSIDE_GASNET_EACH_6(F) FARSIDE_GASNET_EACH_5(F) F(5)
#define FARSIDE_GASNET_EACH_7(F) FARSIDE_GASNET_EACH_6(F) F(6)
#define FARSIDE_GASNET_EACH_8(F) FARSIDE_GASNET_EACH_7(F) F(7)
#define FARSIDE_GASNET_EACH_9(F) FARSIDE_GASNET_EACH_8(F) F(8)
#define FARSIDE_GASNET_EACH_10(F) FARSIDE_GASNET_EACH_9(F) F(9)
#define FARSIDE_GASNET_EACH_11(F) FARSIDE_GASNET_EACH_10(F) F(10)
#define FARSIDE_GASNET_EACH_12(F) FARSIDE_GASNET_EACH_11(F) F(11)
#define FARSIDE_GASNET_EACH_13(F) FARSIDE_GASNET_EACH_12(F) F(12)
#define FARSIDE_GASNET_EACH_14(F) FARSIDE_GASNET_EACH_13(F) F(13)
#define FARSIDE_GASNET_EACH_15(F) FARSIDE_GASNET_EACH_14(F) F(14)
#define FARSIDE_GASNET_EACH_16(F) FARSIDE_GASNET_EACH_15(F) F(15)
#define FARSIDE_GASNET_PARAMETER(i) , gasnet_handlerarg_t farside_arg##i
#define FARSIDE_GASNET_ELEMENT(i) farside_args[i] = farside_arg##i;

/* One form with M arguments. The array has a spare element, since C has no empty ones; it is left
 * unwritten, as every store shows in the rate of messages. */
#define FARSIDE_GASNET_FORM(name, M, parameters, call, ...)                       \
  static inline int gasnet_AM##name##M(                                           \
      parameters FARSIDE_GASNET_EACH_##M(FARSIDE_GASNET_PARAMETER)) {             \
    gasnet_handlerarg_t farside_args[M + 1];                                      \
    FARSIDE_GASNET_EACH_##M(FARSIDE_GASNET_ELEMENT) return farside_gasnet_##call( \
        __VA_ARGS__, M == 0 ? NULL : farside_args, M);                            \
  }

/* The parameters before the arguments. */
#define FARSIDE_GASNET_SHORT(Peer) Peer peer_, gasnet_handler_t handler_
#define FARSIDE_GASNET_MEDIUM(Peer) FARSIDE_GASNET_SHORT(Peer), const void *source_, size_t nbytes_
#define FARSIDE_GASNET_LONG(Peer) FARSIDE_GASNET_MEDIUM(Peer), void* dest_

/* Defines gasnet_AMRequestShortM, gasnet_AMRequestMediumM, gasnet_AMRequestLongM,
 * gasnet_AMRequestLongAsyncM, gasnet_AMReplyShortM, gasnet_AMReplyMediumM and gasnet_AMReplyLongM.
 */
#define FARSIDE_GASNET_FORMS(M)                                                                    \
  FARSIDE_GASNET_FORM(RequestShort, M, FARSIDE_GASNET_SHORT(gasnet_node_t), request_short, peer_,  \
                      handler_)                                                                    \
  FARSIDE_GASNET_FORM(RequestMedium, M, FARSIDE_GASNET_MEDIUM(gasnet_node_t), request_medium,      \
                      peer_, handler_, source_, nbytes_)                                           \
  FARSIDE_GASNET_FORM(RequestLong, M, FARSIDE_GASNET_LONG(gasnet_node_t), request_long, peer_,     \
                      handler_, source_, nbytes_, dest_)                                           \
  FARSIDE_GASNET_FORM(RequestLongAsync, M, FARSIDE_GASNET_LONG(gasnet_node_t), request_long_async, \
                      peer_, handler_, source_, nbytes_, dest_)                                    \
  FARSIDE_GASNET_FORM(ReplyShort, M, FARSIDE_GASNET_SHORT(gasnet_token_t), reply_short, peer_,     \
                      handler_)                                                                    \
  FARSIDE_GASNET_FORM(ReplyMedium, M, FARSIDE_GASNET_MEDIUM(gasnet_token_t), reply_medium, peer_,  \
                      handler_, source_, nbytes_)                                                  \
  FARSIDE_GASNET_FORM(ReplyLong, M, FARSIDE_GASNET_LONG(gasnet_token_t), reply_long, peer_,        \
                      handler_, source_, nbytes_, dest_)

FARSIDE_GASNET_FORMS(0)
FARSIDE_GASNET_FORMS(1)
FARSIDE_GASNET_FORMS(2)
FARSIDE_GASNET_FORMS(3)
FARSIDE_GASNET_FORMS(4)
FARSIDE_GASNET_FORMS(5)
FARSIDE_GASNET_FORMS(6)
FARSIDE_GASNET_FORMS(7)
FARSIDE_GASNET_FORMS(8)
FARSIDE_GASNET_FORMS(9)
FARSIDE_GASNET_FORMS(10)
FARSIDE_GASNET_FORMS(11)
FARSIDE_GASNET_FORMS(12)
FARSIDE_GASNET_FORMS(13)
FARSIDE_GASNET_FORMS(14)
FARSIDE_GASNET_FORMS(15)
FARSIDE_GASNET_FORMS(16)

/* `numargs` arguments follow it. */
int gasnet_AMRequestShort(gasnet_node_t dest, gasnet_handler_t handler, int numargs, ...);
int gasnet_AMRequestMedium(gasnet_node_t dest, gasnet_handler_t handler, const void* source_addr,
                           size_t nbytes, int numargs, ...);
int gasnet_AMRequestLong(gasnet_node_t dest, gasnet_handler_t handler, const void* source_addr,
                         size_t nbytes, void* dest_addr, int numargs, ...);
int gasnet_AMRequestLongAsync(gasnet_node_t dest, gasnet_handler_t handler, const void* source_addr,
                              size_t nbytes, void* dest_addr, int numargs, ...);
int gasnet_AMReplyShort(gasnet_token_t token, gasnet_handler_t handler, int numargs, ...);
int gasnet_AMReplyMedium(gasnet_token_t token, gasnet_handler_t handler, const void* source_addr,
                         size_t nbytes, int numargs, ...);
int gasnet_AMReplyLong(gasnet_token_t token, gasnet_handler_t handler, const void* source_addr,
                       size_t nbytes, void* dest_addr, int numargs, ...);

int gasnet_AMPoll(void);
int gasnet_AMGetMsgSource(gasnet_token_t token, gasnet_node_t* srcindex);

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

/* ---- Atomicity ---- */

/* Handlers run only inside GASNet calls, so there is nothing to hold. */
#define gasnet_hold_interrupts() ((void)0)
#define gasnet_resume_interrupts() ((void)0)

typedef struct {
  void* farside_holder;
} gasnet_hsl_t;
#define GASNET_HSL_INITIALIZER \
  { NULL }

void gasnet_hsl_init(gasnet_hsl_t* hsl);
void gasnet_hsl_destroy(gasnet_hsl_t* hsl);
void gasnet_hsl_lock(gasnet_hsl_t* hsl);
int gasnet_hsl_trylock(gasnet_hsl_t* hsl);
void gasnet_hsl_unlock(gasnet_hsl_t* hsl);

/* ---- Transfers ----
 * Any alignment will do in every form. Within a supernode all are complete on return. */

void gasnet_get(void* dest, gasnet_node_t node, const void* src, size_t nbytes);
void gasnet_put(gasnet_node_t node, void* dest, const void* src, size_t nbytes);
void gasnet_memset(gasnet_node_t node, void* dest, int val, size_t nbytes);
#define gasnet_get_bulk gasnet_get
#define gasnet_put_bulk gasnet_put

gasnet_handle_t gasnet_get_nb(void* dest, gasnet_node_t node, const void* src, size_t nbytes);
gasnet_handle_t gasnet_put_nb(gasnet_node_t node, void* dest, const void* src, size_t nbytes);
gasnet_handle_t gasnet_put_nb_bulk(gasnet_node_t node, void* dest, const void* src, size_t nbytes);
gasnet_handle_t gasnet_memset_nb(gasnet_node_t node, void* dest, int val, size_t nbytes);
#define gasnet_get_nb_bulk gasnet_get_nb

void gasnet_wait_syncnb(gasnet_handle_t handle);
int gasnet_try_syncnb(gasnet_handle_t handle);
void gasnet_wait_syncnb_all(gasnet_handle_t* handles, size_t numhandles);
int gasnet_try_syncnb_all(gasnet_handle_t* handles, size_t numhandles);
void gasnet_wait_syncnb_some(gasnet_handle_t* handles, size_t numhandles);
int gasnet_try_syncnb_some(gasnet_handle_t* handles, size_t numhandles);

void gasnet_get_nbi(void* dest, gasnet_node_t node, const void* src, size_t nbytes);
void gasnet_put_nbi(gasnet_node_t node, void* dest, const void* src, size_t nbytes);
void gasnet_put_nbi_bulk(gasnet_node_t node, void* dest, const void* src, size_t nbytes);
void gasnet_memset_nbi(gasnet_node_t node, void* dest, int val, size_t nbytes);
#define gasnet_get_nbi_bulk gasnet_get_nbi

void gasnet_wait_syncnbi_gets(void);
void gasnet_wait_syncnbi_puts(void);
void gasnet_wait_syncnbi_all(void);
int gasnet_try_syncnbi_gets(void);
int gasnet_try_syncnbi_puts(void);
int gasnet_try_syncnbi_all(void);

void gasnet_begin_nbi_accessregion(void);
gasnet_handle_t gasnet_end_nbi_accessregion(void);

void gasnet_put_val(gasnet_node_t node, void* dest, gasnet_register_value_t value, size_t nbytes);
gasnet_handle_t gasnet_put_nb_val(gasnet_node_t node, void* dest, gasnet_register_value_t value,
                                  size_t nbytes);
void gasnet_put_nbi_val(gasnet_node_t node, void* dest, gasnet_register_value_t value,
                        size_t nbytes);
gasnet_register_value_t gasnet_get_val(gasnet_node_t node, const void* src, size_t nbytes);
gasnet_valget_handle_t gasnet_get_nb_val(gasnet_node_t node, const void* src, size_t nbytes);
gasnet_register_value_t gasnet_wait_syncnb_valget(gasnet_valget_handle_t handle);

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
#ifdef __cplusplus
}
#endif

#endif
