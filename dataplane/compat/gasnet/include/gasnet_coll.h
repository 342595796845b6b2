/* The collectives of GASNet-EX and of GASNet-1, on Farside's own. Buffers may be anywhere in
 * memory. An error aborts the job. */
#ifndef FARSIDE_GASNET_COLL_H
#define FARSIDE_GASNET_COLL_H

#include "gasnet.h"

GASNETT_BEGIN_EXTERNC
#pragma GCC visibility push(default)

/* ---- GASNet-EX ----
 * None waits for the other ranks. Up to 1,024 may be under way, and one more waits for the oldest.
 * An element may have up to 64 KiB. Operations are applied in the order of the ranks, so
 * GEX_OP_USER_NC works too, and all ranks get the same bits. */

typedef void (*gex_Coll_ReduceFn_t)(const void* arg1, void* arg2_and_out, size_t count,
                                    const void* cdata);

gex_Event_t gex_Coll_BroadcastNB(gex_TM_t tm, gex_Rank_t root, void* dst, const void* src,
                                 size_t nbytes, gex_Flags_t flags);
gex_Event_t gex_Coll_ReduceToOneNB(gex_TM_t tm, gex_Rank_t root, void* dst, const void* src,
                                   gex_DT_t dt, size_t dt_sz, size_t dt_cnt, gex_OP_t op,
                                   gex_Coll_ReduceFn_t user_op, void* user_cdata,
                                   gex_Flags_t flags);
gex_Event_t gex_Coll_ReduceToAllNB(gex_TM_t tm, void* dst, const void* src, gex_DT_t dt,
                                   size_t dt_sz, size_t dt_cnt, gex_OP_t op,
                                   gex_Coll_ReduceFn_t user_op, void* user_cdata,
                                   gex_Flags_t flags);

/* ---- GASNet-1 ----
 * GASNet's collective_notes.txt says what each does. A call that starts a collective waits for the
 * other nodes, as those notes allow, and so with one image on a node it returns
 * GASNET_COLL_INVALID_HANDLE. With several, the last of them to call does the work. */

/* A call has one flag of each of the first three groups. NOSYNC acts as MYSYNC. */
#define GASNET_COLL_IN_NOSYNC 0x1
#define GASNET_COLL_IN_MYSYNC 0x2
#define GASNET_COLL_IN_ALLSYNC 0x4

#define GASNET_COLL_OUT_NOSYNC 0x8
#define GASNET_COLL_OUT_MYSYNC 0x10
#define GASNET_COLL_OUT_ALLSYNC 0x20

#define GASNET_COLL_SINGLE 0x40
#define GASNET_COLL_LOCAL 0x80

#define GASNET_COLL_AGGREGATE 0x100
/* Hints that have no effect. */
#define GASNET_COLL_FIXED_THREADS_PER_NODE 0x200
#define GASNET_COLL_DST_IN_SEGMENT 0x400
#define GASNET_COLL_SRC_IN_SEGMENT 0x800
#define GASNET_COLL_DISABLE_AUTOTUNE 0x40000

typedef uint32_t gasnet_image_t;
typedef struct farside_gasnet_coll_handle* gasnet_coll_handle_t;
#define GASNET_COLL_INVALID_HANDLE ((gasnet_coll_handle_t)0)

/* Combines two arrays element by element: both counts are the same, and `results` is `left`. It
 * runs in the order of the images, in a thread that is in the collective, and must not call GASNet.
 */
typedef void (*gasnet_coll_reduce_fn_t)(void* results, size_t result_count, const void* left,
                                        size_t left_count, const void* right, size_t elem_size,
                                        int flags, int arg);
typedef gasnet_coll_reduce_fn_t gasnet_coll_fn_t;
#define GASNET_COLL_AMSAFE 1
#define GASNET_COLL_NONCOMM 2
typedef struct {
  gasnet_coll_reduce_fn_t fnptr;
  unsigned int flags;
} gasnet_coll_fn_entry_t;
/* A position in the table that gasnet_coll_init was given. */
typedef gasnet_handlerarg_t gasnet_coll_fn_handle_t;

void gasnet_coll_init(const gasnet_image_t images[], gasnet_image_t my_image,
                      const gasnet_coll_fn_entry_t fn_tbl[], size_t fn_count, int init_flags);

/* ---- Teams ---- */

typedef struct farside_gasnet_team* gasnet_team_handle_t;
#define GASNET_TEAM_ALL ((gasnet_team_handle_t)1)

/* One thread of each node calls it, and the new team has one image on each. It needs no scratch. */
gasnet_team_handle_t gasnet_coll_team_split(gasnet_team_handle_t parent, gasnet_node_t color,
                                            gasnet_node_t relrank, void* scratch);
gasnet_node_t gasnet_coll_team_size(gasnet_team_handle_t team);
gasnet_node_t gasnet_coll_team_rank2node(gasnet_team_handle_t team, gasnet_node_t rank);
gasnet_node_t gasnet_coll_team_node2rank(gasnet_team_handle_t team, gasnet_node_t node);

/* GASNET_TEAM_ALL's is the barrier of gasnet.h. With this flag every image makes the calls. */
#define GASNET_BARRIERFLAG_IMAGES 4
void gasnet_coll_barrier_notify(gasnet_team_handle_t team, int id, int flags);
int gasnet_coll_barrier_wait(gasnet_team_handle_t team, int id, int flags);
int gasnet_coll_barrier_try(gasnet_team_handle_t team, int id, int flags);
int gasnet_coll_barrier(gasnet_team_handle_t team, int id, int flags);
int gasnet_coll_barrier_result(gasnet_team_handle_t team, int* id);

/* ---- Collectives ---- */

/* Declares gasnet_coll_NAME and gasnet_coll_NAME_nb. */
#define FARSIDE_GASNET_COLL_FORMS(name, ...)                                  \
  void gasnet_coll_##name(gasnet_team_handle_t team, __VA_ARGS__, int flags); \
  gasnet_coll_handle_t gasnet_coll_##name##_nb(gasnet_team_handle_t team, __VA_ARGS__, int flags);

FARSIDE_GASNET_COLL_FORMS(broadcast, void* dst, gasnet_image_t root, void* src, size_t nbytes)
FARSIDE_GASNET_COLL_FORMS(scatter, void* dst, gasnet_image_t root, void* src, size_t nbytes)
FARSIDE_GASNET_COLL_FORMS(gather, gasnet_image_t root, void* dst, void* src, size_t nbytes)
FARSIDE_GASNET_COLL_FORMS(gather_all, void* dst, void* src, size_t nbytes)
FARSIDE_GASNET_COLL_FORMS(exchange, void* dst, void* src, size_t nbytes)
/* As GASNet shipped it: element by element, and src_blksz and src_offset are 0. */
FARSIDE_GASNET_COLL_FORMS(reduce, gasnet_image_t root, void* dst, void* src, size_t src_blksz,
                          size_t src_offset, size_t elem_size, size_t elem_count,
                          gasnet_coll_fn_handle_t func, int func_arg)

/* A list has an address for each image under GASNET_COLL_SINGLE, and else for each of this node's.
 */
FARSIDE_GASNET_COLL_FORMS(broadcastM, void* const dst[], gasnet_image_t root, void* src,
                          size_t nbytes)
FARSIDE_GASNET_COLL_FORMS(scatterM, void* const dst[], gasnet_image_t root, void* src,
                          size_t nbytes)
FARSIDE_GASNET_COLL_FORMS(gatherM, gasnet_image_t root, void* dst, void* const src[], size_t nbytes)
FARSIDE_GASNET_COLL_FORMS(gather_allM, void* const dst[], void* const src[], size_t nbytes)
FARSIDE_GASNET_COLL_FORMS(exchangeM, void* const dst[], void* const src[], size_t nbytes)
FARSIDE_GASNET_COLL_FORMS(reduceM, gasnet_image_t root, void* dst, void* const src[],
                          size_t src_blksz, size_t src_offset, size_t elem_size, size_t elem_count,
                          gasnet_coll_fn_handle_t func, int func_arg)

void gasnet_coll_wait_sync(gasnet_coll_handle_t handle);
int gasnet_coll_try_sync(gasnet_coll_handle_t handle);
void gasnet_coll_wait_sync_all(gasnet_coll_handle_t* handles, size_t count);
int gasnet_coll_try_sync_all(gasnet_coll_handle_t* handles, size_t count);
void gasnet_coll_wait_sync_some(gasnet_coll_handle_t* handles, size_t count);
int gasnet_coll_try_sync_some(gasnet_coll_handle_t* handles, size_t count);

/* There is no autotuner, and so nothing to load or dump. */
#define gasnet_coll_loadTuningState(file, team) ((void)0)
#define gasnet_coll_dumpTuningState(file, team) ((void)0)
#define gasnet_coll_dumpProfile(file, team) ((void)0)

#pragma GCC visibility pop
GASNETT_END_EXTERNC

#endif
