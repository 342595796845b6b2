/* GASNet-1's core and extended interface, on Farside. For C99 and C++. What it shares
 * with GASNet-EX is in gasnetex.h, and a file may use both.
 *
 * The GASNet specification says what each call does. The comments here give what it leaves to an
 * implementation. Names that begin with farside_ or FARSIDE_ are not for clients. */
#ifndef FARSIDE_GASNET_H
#define FARSIDE_GASNET_H

/* Code that serves both interfaces tells them apart by GASNet's name for this. */
#define _INCLUDED_GASNET_H

#include "gasnetex.h"

GASNETT_BEGIN_EXTERNC
#pragma GCC visibility push(default)

/* ---- Types ---- */

typedef gex_Rank_t gasnet_node_t;
typedef gex_AM_Index_t gasnet_handler_t;
typedef gex_AM_Arg_t gasnet_handlerarg_t;
typedef gex_Token_t gasnet_token_t;

typedef gex_RMA_Value_t gasnet_register_value_t;
#define SIZEOF_GASNET_REGISTER_VALUE_T SIZEOF_GEX_RMA_VALUE_T

typedef gex_Event_t gasnet_handle_t;
#define GASNET_INVALID_HANDLE GEX_EVENT_INVALID

typedef struct {
  gasnet_register_value_t farside_value;
  struct farside_gasnet_value* farside_pending;
} gasnet_valget_handle_t;

typedef struct {
  gasnet_handler_t index; /* 128 to 255, or 0 for the highest that is free */
  gex_AM_Fn_t fnptr;
} gasnet_handlerentry_t;

typedef struct {
  void* addr;
  size_t len;
} gasnet_memvec_t;

/* ---- The job ---- */

int farside_gasnet_init(int build, const char* configuration);

static inline int gasnet_init(int* argc, char*** argv) {
  (void)argc;
  (void)argv;
  return farside_gasnet_init(FARSIDE_GASNET_BUILD, GASNET_CONFIG_STRING);
}

/* The segment has exactly `segsize` bytes, or the call fails. `minheapoffset` has no effect. */
int gasnet_attach(gasnet_handlerentry_t* table, int numentries, uintptr_t segsize,
                  uintptr_t minheapoffset);

gasnet_node_t gasnet_mynode(void);
gasnet_node_t gasnet_nodes(void);

void gasnet_QueryGexObjects(gex_Client_t* client_p, gex_EP_t* endpoint_p, gex_TM_t* tm_p,
                            gex_Segment_t* segment_p);

/* ---- Active messages ---- */

#define gasnet_AMMaxArgs() ((size_t)gex_AM_MaxArgs())
#define gasnet_AMMaxMedium gex_AM_LUBRequestMedium
#define gasnet_AMMaxLongRequest gex_AM_LUBRequestLong
#define gasnet_AMMaxLongReply gex_AM_LUBReplyLong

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

#define FARSIDE_GASNET_FORM(name, M, parameters, call, ...)               \
  FARSIDE_GASNET_WITH_ARGUMENTS(int, gasnet_AM##name##M, M, (parameters), \
                                return farside_gasnet_##call, __VA_ARGS__)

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

FARSIDE_GASNET_EACH_COUNT(FARSIDE_GASNET_FORMS)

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

int gasnet_AMGetMsgSource(gasnet_token_t token, gasnet_node_t* srcindex);

/* ---- Atomicity ---- */

/* Handlers run only inside GASNet calls, so there is nothing to hold. */
#define gasnet_hold_interrupts() ((void)0)
#define gasnet_resume_interrupts() ((void)0)

typedef gex_HSL_t gasnet_hsl_t;
#define GASNET_HSL_INITIALIZER GEX_HSL_INITIALIZER

#define gasnet_hsl_init gex_HSL_Init
#define gasnet_hsl_destroy gex_HSL_Destroy
#define gasnet_hsl_lock gex_HSL_Lock
#define gasnet_hsl_trylock gex_HSL_Trylock
#define gasnet_hsl_unlock gex_HSL_Unlock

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

#pragma GCC visibility pop
GASNETT_END_EXTERNC

#endif
