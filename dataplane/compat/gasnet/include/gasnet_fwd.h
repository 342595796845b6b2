/* GASNet-EX's simple types and constants, for a client's own headers. The numbers are GASNet's,
 * since clients such as Realm keep copies of them. */
#ifndef GEX_FARSIDE_FWD_H
#define GEX_FARSIDE_FWD_H

#include <stdint.h>

typedef uint32_t gex_Rank_t;
#define GEX_RANK_INVALID ((gex_Rank_t)0xffffffffU)

typedef uint16_t gex_EP_Index_t;
#define GEX_EP_INDEX_INVALID ((gex_EP_Index_t)0xffffU)
typedef struct {
  gex_Rank_t gex_rank;
  gex_EP_Index_t gex_ep_index;
} gex_EP_Location_t;

typedef void* gex_Addr_t;

typedef struct gex_farside_event* gex_Event_t;
#define GEX_EVENT_INVALID ((gex_Event_t)0)
#define GEX_EVENT_NO_OP ((gex_Event_t)1)
#define GEX_EVENT_NOW ((gex_Event_t*)1)
#define GEX_EVENT_DEFER ((gex_Event_t*)2)
#define GEX_EVENT_GROUP ((gex_Event_t*)3)

typedef uint32_t gex_DT_t;
#define GEX_DT_I32 0x01
#define GEX_DT_U32 0x02
#define GEX_DT_I64 0x04
#define GEX_DT_U64 0x08
#define GEX_DT_FLT 0x10
#define GEX_DT_DBL 0x20
#define GEX_DT_USER 0x40

typedef uint32_t gex_OP_t;
#define GEX_OP_AND 0x001
#define GEX_OP_OR 0x002
#define GEX_OP_XOR 0x004
#define GEX_OP_ADD 0x008
#define GEX_OP_SUB 0x010
#define GEX_OP_MULT 0x020
#define GEX_OP_MIN 0x040
#define GEX_OP_MAX 0x080
#define GEX_OP_INC 0x100
#define GEX_OP_DEC 0x200
#define GEX_OP_SET 0x400
#define GEX_OP_CAS 0x800
#define GEX_OP_TO_FETCHING(op) ((op) << 15)
#define GEX_OP_TO_NONFETCHING(op) ((op) >> 15)
#define GEX_OP_FAND GEX_OP_TO_FETCHING(GEX_OP_AND)
#define GEX_OP_FOR GEX_OP_TO_FETCHING(GEX_OP_OR)
#define GEX_OP_FXOR GEX_OP_TO_FETCHING(GEX_OP_XOR)
#define GEX_OP_FADD GEX_OP_TO_FETCHING(GEX_OP_ADD)
#define GEX_OP_FSUB GEX_OP_TO_FETCHING(GEX_OP_SUB)
#define GEX_OP_FMULT GEX_OP_TO_FETCHING(GEX_OP_MULT)
#define GEX_OP_FMIN GEX_OP_TO_FETCHING(GEX_OP_MIN)
#define GEX_OP_FMAX GEX_OP_TO_FETCHING(GEX_OP_MAX)
#define GEX_OP_FINC GEX_OP_TO_FETCHING(GEX_OP_INC)
#define GEX_OP_FDEC GEX_OP_TO_FETCHING(GEX_OP_DEC)
#define GEX_OP_SWAP GEX_OP_TO_FETCHING(GEX_OP_SET)
#define GEX_OP_FCAS GEX_OP_TO_FETCHING(GEX_OP_CAS)
#define GEX_OP_CSWAP GEX_OP_FCAS
#define GEX_OP_GET 0x08000000
#define GEX_OP_USER 0x40000000
#define GEX_OP_USER_NC 0x80000000U

/* Flags of different calls share bits. */
typedef uint32_t gex_Flags_t;

/* Transfers and messages. */
#define GEX_FLAG_IMMEDIATE 0x0001U
#define GEX_FLAG_SELF_SEG_UNKNOWN 0x0008U
#define GEX_FLAG_SELF_SEG_SOME 0x0010U
#define GEX_FLAG_SELF_SEG_BOUND 0x0020U
#define GEX_FLAG_SELF_SEG_OFFSET 0x0040U
#define GEX_FLAG_PEER_SEG_UNKNOWN 0x0080U
#define GEX_FLAG_PEER_SEG_SOME 0x0100U
#define GEX_FLAG_PEER_SEG_BOUND 0x0200U
#define GEX_FLAG_PEER_SEG_OFFSET 0x0400U
#define GEX_FLAG_ENABLE_LEAF_LC 0x0800U
#define GEX_FLAG_AM_PREPARE_LEAST_CLIENT 0x0800U
#define GEX_FLAG_AM_PREPARE_LEAST_ALLOC 0x1000U
#define GEX_FLAG_PEER_NEVER_NBRHD 0x4000U
#define GEX_FLAG_PEER_NEVER_SELF 0x8000U

/* A handler's entry. */
#define GEX_FLAG_AM_SHORT 0x01U
#define GEX_FLAG_AM_MEDIUM 0x02U
#define GEX_FLAG_AM_LONG 0x04U
#define GEX_FLAG_AM_MEDLONG 0x06U
#define GEX_FLAG_AM_REQUEST 0x08U
#define GEX_FLAG_AM_REPLY 0x10U
#define GEX_FLAG_AM_REQREP 0x18U

/* An atomic domain, and its operations. */
#define GEX_FLAG_AD_FAVOR_MY_RANK 0x1U
#define GEX_FLAG_AD_FAVOR_MY_NBRHD 0x2U
#define GEX_FLAG_AD_FAVOR_REMOTE 0x4U
#define GEX_FLAG_AD_REL 0x0002U
#define GEX_FLAG_AD_ACQ 0x0004U
#define GEX_FLAG_AD_MY_RANK 0x0800U
#define GEX_FLAG_AD_MY_NBRHD 0x1000U
#define GEX_FLAG_RANK_IS_JOBRANK 0x2000U

/* A client. */
#define GEX_FLAG_USES_GASNET1 0x1U
#define GEX_FLAG_DEFER_THREADS 0x2U

/* A team. */
#define GEX_FLAG_TM_SCRATCH_SIZE_MIN 0x01U
#define GEX_FLAG_TM_SCRATCH_SIZE_RECOMMENDED 0x02U
#define GEX_FLAG_TM_GLOBAL_SCRATCH 0x04U
#define GEX_FLAG_TM_LOCAL_SCRATCH 0x08U
#define GEX_FLAG_TM_SYMMETRIC_SCRATCH 0x10U
#define GEX_FLAG_TM_NO_SCRATCH 0x20U
#define GEX_FLAG_SCRATCH_SEG_OFFSET 0x40U
#define GEX_FLAG_GLOBALLY_QUIESCED 0x2000U

/* An endpoint. */
#define GEX_FLAG_HINT_ACCEL_AD 0x1U
#define GEX_FLAG_HINT_ACCEL_COLL 0x2U
#define GEX_FLAG_HINT_ACCEL_ALL 0x3U

typedef uint32_t gex_EP_Capabilities_t;
#define GEX_EP_CAPABILITY_RMA 0x01U
#define GEX_EP_CAPABILITY_AM 0x02U
#define GEX_EP_CAPABILITY_VIS 0x04U
#define GEX_EP_CAPABILITY_COLL 0x08U
#define GEX_EP_CAPABILITY_AD 0x10U
#define GEX_EP_CAPABILITY_ALL 0x1fU

#endif
