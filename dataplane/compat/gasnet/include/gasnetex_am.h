/* GASNet-EX's active messages and handler-safe locks. gasnetex.h is the header to include. */
#ifndef FARSIDE_GASNETEX_AM_H
#define FARSIDE_GASNETEX_AM_H

#include "gasnet_arguments.h"
#include "gasnetex_objects.h"

GASNETT_BEGIN_EXTERNC
#pragma GCC visibility push(default)

/* ---- Handlers ---- */

typedef void* gex_Token_t;
typedef uint8_t gex_AM_Index_t;
typedef int32_t gex_AM_Arg_t;
#pragma GCC diagnostic push
#ifndef __cplusplus
#pragma GCC diagnostic ignored "-Wstrict-prototypes"
#endif
typedef void (*gex_AM_Fn_t)();
#pragma GCC diagnostic pop

#define GEX_AM_INDEX_BASE 128

/* A message that does not fit its handler's flags and number of arguments aborts the job. */
typedef struct {
  gex_AM_Index_t gex_index;
  gex_AM_Fn_t gex_fnptr;
  gex_Flags_t gex_flags;
  unsigned int gex_nargs;
  const void* gex_cdata;
  const char* gex_name;
} gex_AM_Entry_t;

int gex_EP_RegisterHandlers(gex_EP_t ep, gex_AM_Entry_t* table, size_t numentries);

typedef struct {
  gex_Rank_t gex_srcrank;
  gex_EP_t gex_ep;
  const gex_AM_Entry_t* gex_entry;
  int gex_is_req;
  int gex_is_long;
} gex_Token_Info_t;

typedef unsigned int gex_TI_t;
#define GEX_TI_SRCRANK 0x01U
#define GEX_TI_ENTRY 0x02U
#define GEX_TI_IS_REQ 0x04U
#define GEX_TI_IS_LONG 0x08U
#define GEX_TI_EP 0x10U
#define GEX_TI_ALL 0x1fU
#define GASNET_SUPPORTS_TI_SRCRANK 1
#define GASNET_SUPPORTS_TI_ENTRY 1
#define GASNET_SUPPORTS_TI_IS_REQ 1
#define GASNET_SUPPORTS_TI_IS_LONG 1
#define GASNET_SUPPORTS_TI_EP 1

/* Sets every field, and returns GEX_TI_ALL. */
gex_TI_t gex_Token_Info(gex_Token_t token, gex_Token_Info_t* info, gex_TI_t mask);

/* ---- Limits ---- */

#define gex_AM_MaxArgs() 16U
#define gex_AM_LUBRequestMedium() ((size_t)65536)
#define gex_AM_LUBReplyMedium gex_AM_LUBRequestMedium
/* Only the segment limits a long message, but clients keep this in an int. */
#define gex_AM_LUBRequestLong() ((size_t)0x7fffffff)
#define gex_AM_LUBReplyLong gex_AM_LUBRequestLong

/* Only a buffer that a Prepare call allocates has another limit, a medium message's. */
#define FARSIDE_GEX_LIMIT(limit, peer, lc_opt, flags, numargs) \
  ((void)(peer), (void)(lc_opt), (void)(numargs),              \
   ((flags)&GEX_FLAG_AM_PREPARE_LEAST_ALLOC) != 0 ? gex_AM_LUBRequestMedium() : (limit))
#define gex_AM_MaxRequestMedium(tm, rank, ...) \
  FARSIDE_GEX_LIMIT(gex_AM_LUBRequestMedium(), ((void)(tm), rank), __VA_ARGS__)
#define gex_AM_MaxRequestLong(tm, rank, ...) \
  FARSIDE_GEX_LIMIT(gex_AM_LUBRequestLong(), ((void)(tm), rank), __VA_ARGS__)
#define gex_AM_MaxReplyMedium gex_AM_MaxRequestMedium
#define gex_AM_MaxReplyLong gex_AM_MaxRequestLong
#define gex_Token_MaxReplyMedium(...) FARSIDE_GEX_LIMIT(gex_AM_LUBReplyMedium(), __VA_ARGS__)
#define gex_Token_MaxReplyLong(...) FARSIDE_GEX_LIMIT(gex_AM_LUBReplyLong(), __VA_ARGS__)

/* ---- Fixed payloads ----
 * The source of all but a long request to another neighbourhood is free on return. */

#define FARSIDE_GEX_ARGUMENTS const gex_AM_Arg_t *args, size_t count
int farside_gex_AM_RequestShort(gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler,
                                gex_Flags_t flags, FARSIDE_GEX_ARGUMENTS);
int farside_gex_AM_RequestMedium(gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler,
                                 const void* source, size_t nbytes, gex_Event_t* lc_opt,
                                 gex_Flags_t flags, FARSIDE_GEX_ARGUMENTS);
int farside_gex_AM_RequestLong(gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler,
                               const void* source, size_t nbytes, void* dest, gex_Event_t* lc_opt,
                               gex_Flags_t flags, FARSIDE_GEX_ARGUMENTS);
int farside_gex_AM_ReplyShort(gex_Token_t token, gex_AM_Index_t handler, gex_Flags_t flags,
                              FARSIDE_GEX_ARGUMENTS);
int farside_gex_AM_ReplyMedium(gex_Token_t token, gex_AM_Index_t handler, const void* source,
                               size_t nbytes, gex_Event_t* lc_opt, gex_Flags_t flags,
                               FARSIDE_GEX_ARGUMENTS);
int farside_gex_AM_ReplyLong(gex_Token_t token, gex_AM_Index_t handler, const void* source,
                             size_t nbytes, void* dest, gex_Event_t* lc_opt, gex_Flags_t flags,
                             FARSIDE_GEX_ARGUMENTS);

/* Defines gex_AM_KINDShortM, gex_AM_KINDMediumM and gex_AM_KINDLongM. `...` has the names of
 * the parameters that give the target. */
#define FARSIDE_GEX_FIXED(Kind, M, ...)                                                            \
  FARSIDE_GASNET_WITH_ARGUMENTS(                                                                   \
      int, gex_AM_##Kind##Short##M, M,                                                             \
      (FARSIDE_GEX_PEER_##Kind, gex_AM_Index_t handler_, gex_Flags_t flags_),                      \
      return farside_gex_AM_##Kind##Short, __VA_ARGS__, handler_, flags_)                          \
  FARSIDE_GASNET_WITH_ARGUMENTS(                                                                   \
      int, gex_AM_##Kind##Medium##M, M,                                                            \
      (FARSIDE_GEX_PEER_##Kind, gex_AM_Index_t handler_, const void* source_, size_t nbytes_,      \
       gex_Event_t* lc_opt_, gex_Flags_t flags_),                                                  \
      return farside_gex_AM_##Kind##Medium, __VA_ARGS__, handler_, source_, nbytes_, lc_opt_,      \
      flags_)                                                                                      \
  FARSIDE_GASNET_WITH_ARGUMENTS(                                                                   \
      int, gex_AM_##Kind##Long##M, M,                                                              \
      (FARSIDE_GEX_PEER_##Kind, gex_AM_Index_t handler_, const void* source_, size_t nbytes_,      \
       void* dest_, gex_Event_t* lc_opt_, gex_Flags_t flags_),                                     \
      return farside_gex_AM_##Kind##Long, __VA_ARGS__, handler_, source_, nbytes_, dest_, lc_opt_, \
      flags_)
#define FARSIDE_GEX_PEER_Request gex_TM_t tm_, gex_Rank_t rank_
#define FARSIDE_GEX_PEER_Reply gex_Token_t token_
#define FARSIDE_GEX_FIXED_FORMS(M) \
  FARSIDE_GEX_FIXED(Request, M, tm_, rank_) FARSIDE_GEX_FIXED(Reply, M, token_)
FARSIDE_GASNET_EACH_COUNT(FARSIDE_GEX_FIXED_FORMS)

/* With no number in its name, a call counts its arguments. */
#define gex_AM_RequestShort(tm, rank, handler, ...) \
  FARSIDE_GASNET_COUNTED(gex_AM_RequestShort, , __VA_ARGS__)(tm, rank, handler, __VA_ARGS__)
#define gex_AM_RequestMedium(tm, rank, handler, source, nbytes, lc_opt, ...) \
  FARSIDE_GASNET_COUNTED(gex_AM_RequestMedium, , __VA_ARGS__)                \
  (tm, rank, handler, source, nbytes, lc_opt, __VA_ARGS__)
#define gex_AM_RequestLong(tm, rank, handler, source, nbytes, dest, lc_opt, ...) \
  FARSIDE_GASNET_COUNTED(gex_AM_RequestLong, , __VA_ARGS__)                      \
  (tm, rank, handler, source, nbytes, dest, lc_opt, __VA_ARGS__)
#define gex_AM_ReplyShort(token, handler, ...) \
  FARSIDE_GASNET_COUNTED(gex_AM_ReplyShort, , __VA_ARGS__)(token, handler, __VA_ARGS__)
#define gex_AM_ReplyMedium(token, handler, source, nbytes, lc_opt, ...) \
  FARSIDE_GASNET_COUNTED(gex_AM_ReplyMedium, , __VA_ARGS__)             \
  (token, handler, source, nbytes, lc_opt, __VA_ARGS__)
#define gex_AM_ReplyLong(token, handler, source, nbytes, dest, lc_opt, ...) \
  FARSIDE_GASNET_COUNTED(gex_AM_ReplyLong, , __VA_ARGS__)                   \
  (token, handler, source, nbytes, dest, lc_opt, __VA_ARGS__)

/* ---- Negotiated payloads ----
 * A Prepare call grants as much as the limits allow. A Commit call copies a medium payload. */

#define GASNET_SUPPORTS_AM_CANCEL 20240418L
#define GASNET_SUPPORTS_AM_COMMIT_V2 20240906L

typedef struct farside_gex_source* gex_AM_SrcDesc_t;
#define GEX_AM_SRCDESC_NO_OP ((gex_AM_SrcDesc_t)0)
void* gex_AM_SrcDescAddr(gex_AM_SrcDesc_t sd);
size_t gex_AM_SrcDescSize(gex_AM_SrcDesc_t sd);

gex_AM_SrcDesc_t gex_AM_PrepareRequestMedium(gex_TM_t tm, gex_Rank_t rank, const void* client_buf,
                                             size_t least_payload, size_t most_payload,
                                             gex_Event_t* lc_opt, gex_Flags_t flags,
                                             unsigned int numargs);
gex_AM_SrcDesc_t gex_AM_PrepareRequestLong(gex_TM_t tm, gex_Rank_t rank, const void* client_buf,
                                           size_t least_payload, size_t most_payload,
                                           void* dest_addr, gex_Event_t* lc_opt, gex_Flags_t flags,
                                           unsigned int numargs);
gex_AM_SrcDesc_t gex_AM_PrepareReplyMedium(gex_Token_t token, const void* client_buf,
                                           size_t least_payload, size_t most_payload,
                                           gex_Event_t* lc_opt, gex_Flags_t flags,
                                           unsigned int numargs);
gex_AM_SrcDesc_t gex_AM_PrepareReplyLong(gex_Token_t token, const void* client_buf,
                                         size_t least_payload, size_t most_payload, void* dest_addr,
                                         gex_Event_t* lc_opt, gex_Flags_t flags,
                                         unsigned int numargs);

int gex_AM_CancelRequestMedium(gex_AM_SrcDesc_t sd, gex_Flags_t flags);
int gex_AM_CancelRequestLong(gex_AM_SrcDesc_t sd, gex_Flags_t flags);
int gex_AM_CancelReplyMedium(gex_AM_SrcDesc_t sd, gex_Flags_t flags);
int gex_AM_CancelReplyLong(gex_AM_SrcDesc_t sd, gex_Flags_t flags);

/* `kind` has the flags of a handler's entry that say what the message is. */
int farside_gex_AM_Commit(gex_AM_SrcDesc_t sd, gex_Flags_t kind, gex_AM_Index_t handler,
                          size_t nbytes, void* dest, gex_Flags_t flags, FARSIDE_GEX_ARGUMENTS);

/* Defines gex_AM_CommitKINDMediumM, gex_AM_CommitKINDLongM and their _v2 forms. */
#define FARSIDE_GEX_SOURCE gex_AM_SrcDesc_t sd_, gex_AM_Index_t handler_, size_t nbytes_
#define FARSIDE_GEX_COMMIT(Kind, KIND, M)                                                          \
  FARSIDE_GASNET_WITH_ARGUMENTS(void, gex_AM_Commit##Kind##Medium##M, M, (FARSIDE_GEX_SOURCE),     \
                                farside_gex_AM_Commit, sd_, (KIND) | GEX_FLAG_AM_MEDIUM, handler_, \
                                nbytes_, NULL, 0)                                                  \
  FARSIDE_GASNET_WITH_ARGUMENTS(void, gex_AM_Commit##Kind##Long##M, M,                             \
                                (FARSIDE_GEX_SOURCE, void* dest_), farside_gex_AM_Commit, sd_,     \
                                (KIND) | GEX_FLAG_AM_LONG, handler_, nbytes_, dest_, 0)            \
  FARSIDE_GASNET_WITH_ARGUMENTS(int, gex_AM_Commit##Kind##Medium##M##_v2, M,                       \
                                (FARSIDE_GEX_SOURCE, gex_Flags_t flags_),                          \
                                return farside_gex_AM_Commit, sd_, (KIND) | GEX_FLAG_AM_MEDIUM,    \
                                handler_, nbytes_, NULL, flags_)                                   \
  FARSIDE_GASNET_WITH_ARGUMENTS(int, gex_AM_Commit##Kind##Long##M##_v2, M,                         \
                                (FARSIDE_GEX_SOURCE, void* dest_, gex_Flags_t flags_),             \
                                return farside_gex_AM_Commit, sd_, (KIND) | GEX_FLAG_AM_LONG,      \
                                handler_, nbytes_, dest_, flags_)
#define FARSIDE_GEX_COMMIT_FORMS(M)                   \
  FARSIDE_GEX_COMMIT(Request, GEX_FLAG_AM_REQUEST, M) \
  FARSIDE_GEX_COMMIT(Reply, GEX_FLAG_AM_REPLY, M)
FARSIDE_GASNET_EACH_COUNT(FARSIDE_GEX_COMMIT_FORMS)

#define gex_AM_CommitRequestMedium(sd, handler, ...) \
  FARSIDE_GASNET_COUNTED(gex_AM_CommitRequestMedium, , __VA_ARGS__)(sd, handler, __VA_ARGS__)
#define gex_AM_CommitReplyMedium(sd, handler, ...) \
  FARSIDE_GASNET_COUNTED(gex_AM_CommitReplyMedium, , __VA_ARGS__)(sd, handler, __VA_ARGS__)
#define gex_AM_CommitRequestLong(sd, handler, nbytes, ...) \
  FARSIDE_GASNET_COUNTED(gex_AM_CommitRequestLong, , __VA_ARGS__)(sd, handler, nbytes, __VA_ARGS__)
#define gex_AM_CommitReplyLong(sd, handler, nbytes, ...) \
  FARSIDE_GASNET_COUNTED(gex_AM_CommitReplyLong, , __VA_ARGS__)(sd, handler, nbytes, __VA_ARGS__)
#define gex_AM_CommitRequestMedium_v2(sd, handler, nbytes, ...)        \
  FARSIDE_GASNET_COUNTED(gex_AM_CommitRequestMedium, _v2, __VA_ARGS__) \
  (sd, handler, nbytes, __VA_ARGS__)
#define gex_AM_CommitReplyMedium_v2(sd, handler, nbytes, ...)        \
  FARSIDE_GASNET_COUNTED(gex_AM_CommitReplyMedium, _v2, __VA_ARGS__) \
  (sd, handler, nbytes, __VA_ARGS__)
#define gex_AM_CommitRequestLong_v2(sd, handler, nbytes, dest, ...)  \
  FARSIDE_GASNET_COUNTED(gex_AM_CommitRequestLong, _v2, __VA_ARGS__) \
  (sd, handler, nbytes, dest, __VA_ARGS__)
#define gex_AM_CommitReplyLong_v2(sd, handler, nbytes, dest, ...)  \
  FARSIDE_GASNET_COUNTED(gex_AM_CommitReplyLong, _v2, __VA_ARGS__) \
  (sd, handler, nbytes, dest, __VA_ARGS__)

/* ---- Handler-safe locks ---- */

typedef struct {
  void* farside_holder;
} gex_HSL_t;
#define GEX_HSL_INITIALIZER \
  { NULL }

void gex_HSL_Init(gex_HSL_t* hsl);
void gex_HSL_Destroy(gex_HSL_t* hsl);
void gex_HSL_Lock(gex_HSL_t* hsl);
int gex_HSL_Trylock(gex_HSL_t* hsl);
void gex_HSL_Unlock(gex_HSL_t* hsl);

/* ---- Names ----
 * Each writes those of the bits in a mask, with | between them, unless `buffer` is null. The result
 * is the size that `buffer` needs. */

size_t gasnett_format_dt(char* buffer, gex_DT_t types);
size_t gasnett_format_op(char* buffer, gex_OP_t operations);
size_t gasnett_format_ti(char* buffer, gex_TI_t fields);

#pragma GCC visibility pop
GASNETT_END_EXTERNC

#endif
