/* GASNet-EX's clients, endpoints, segments and teams. gasnetex.h is the header to include. */
#ifndef FARSIDE_GASNETEX_OBJECTS_H
#define FARSIDE_GASNETEX_OBJECTS_H

#include "gasnet_job.h"

GASNETT_BEGIN_EXTERNC
#pragma GCC visibility push(default)

#define FARSIDE_GASNET_INLINE __attribute__((__always_inline__, __artificial__)) static inline

typedef struct farside_gex_client* gex_Client_t;
typedef struct farside_gex_ep* gex_EP_t;
typedef struct farside_gex_segment* gex_Segment_t;
typedef struct farside_gex_tm* gex_TM_t;
typedef struct farside_gex_mk* gex_MK_t;
#define GEX_CLIENT_INVALID ((gex_Client_t)0)
#define GEX_EP_INVALID ((gex_EP_t)0)
#define GEX_SEGMENT_INVALID ((gex_Segment_t)0)
#define GEX_TM_INVALID ((gex_TM_t)0)
#define GEX_MK_INVALID ((gex_MK_t)0)
#define GEX_MK_HOST ((gex_MK_t)1)

typedef struct {
  void* gex_addr;
  size_t gex_len;
} gex_Memvec_t;

/* ---- The job ---- */

gex_Rank_t gex_System_QueryJobRank(void);
gex_Rank_t gex_System_QueryJobSize(void);
int gex_System_GetVerboseErrors(void);
void gex_System_SetVerboseErrors(int enable);

#define gex_System_QueryHiddenAMConcurrencyLevel() GASNET_HIDDEN_AM_CONCURRENCY_LEVEL
#ifdef GASNET_SEQ
#define gex_System_QueryMaxThreads() ((uint64_t)1)
#else
/* Farside has no limit of its own. Clients keep this in an int. */
#define gex_System_QueryMaxThreads() ((uint64_t)65536)
#endif

struct farside_gex_rank_info {
  gex_Rank_t gex_jobrank;
};
typedef const struct farside_gex_rank_info gex_RankInfo_t;
void gex_System_QueryNbrhdInfo(gex_RankInfo_t** info_p, gex_Rank_t* info_count_p,
                               gex_Rank_t* my_info_index_p);
void gex_System_QueryHostInfo(gex_RankInfo_t** info_p, gex_Rank_t* info_count_p,
                              gex_Rank_t* my_info_index_p);
void gex_System_QueryMyPosition(gex_Rank_t* nbrhd_set_size_p, gex_Rank_t* nbrhd_set_rank_p,
                                gex_Rank_t* host_set_size_p, gex_Rank_t* host_set_rank_p);

#define GEX_THREAD_ROLE_RCV 0x1U
#define GEX_THREAD_ROLE_SND 0x2U
typedef struct {
  const char* gex_device_list;
  unsigned int gex_thread_roles;
  void* (*gex_progress_fn)(void*);
  void* gex_progress_arg;
} gex_ProgressThreadInfo_t;
/* There are none for the client to start. */
int gex_System_QueryProgressThreads(gex_Client_t client, unsigned int* count_p,
                                    const gex_ProgressThreadInfo_t** info_p, gex_Flags_t flags);

/* ---- The client ---- */

/* Passing the configuration puts it in the program's file, as the specification asks. */
int farside_gex_Client_Init(gex_Client_t* client_p, gex_EP_t* ep_p, gex_TM_t* tm_p,
                            const char* name, gex_Flags_t flags, int build,
                            const char* configuration);

/* Any name will do, and GASNet-1's calls work whatever the flags. */
FARSIDE_GASNET_INLINE int gex_Client_Init(gex_Client_t* client_p, gex_EP_t* ep_p, gex_TM_t* tm_p,
                                          const char* name_, int* argc_, char*** argv_,
                                          gex_Flags_t flags_) {
  (void)argc_;
  (void)argv_;
  return farside_gex_Client_Init(client_p, ep_p, tm_p, name_, flags_, FARSIDE_GASNET_BUILD,
                                 GASNET_CONFIG_STRING);
}
gex_Flags_t gex_Client_QueryFlags(gex_Client_t client);
const char* gex_Client_QueryName(gex_Client_t client);
void gex_Client_SetCData(gex_Client_t client, const void* value);
void* gex_Client_QueryCData(gex_Client_t client);

/* ---- Segments ---- */

/* The size is rounded up to whole pages. The neighbourhood maps this segment, and no other. */
int gex_Segment_Attach(gex_Segment_t* segment_p, gex_TM_t tm, uintptr_t size);
/* Another process of the neighbourhood reaches such a segment by messages, and so waits until the
 * owner polls. */
int gex_Segment_Create(gex_Segment_t* segment_p, gex_Client_t client, gex_Addr_t address,
                       uintptr_t length, gex_MK_t kind, gex_Flags_t flags);
/* Its endpoints become unbound. An access that arrives later aborts the job. */
void gex_Segment_Destroy(gex_Segment_t segment, gex_Flags_t flags);
gex_Client_t gex_Segment_QueryClient(gex_Segment_t segment);
gex_Flags_t gex_Segment_QueryFlags(gex_Segment_t segment);
void* gex_Segment_QueryAddr(gex_Segment_t segment);
uintptr_t gex_Segment_QuerySize(gex_Segment_t segment);
void gex_Segment_SetCData(gex_Segment_t segment, const void* value);
void* gex_Segment_QueryCData(gex_Segment_t segment);

/* ---- Endpoints ---- */

/* Indexes count up from 1. Every endpoint has all capabilities. */
int gex_EP_Create(gex_EP_t* ep_p, gex_Client_t client, gex_EP_Capabilities_t capabilities,
                  gex_Flags_t flags);
int gex_EP_BindSegment(gex_EP_t ep, gex_Segment_t segment, gex_Flags_t flags);
int gex_EP_PublishBoundSegment(gex_TM_t tm, gex_EP_t* eps, size_t num_eps, gex_Flags_t flags);
/* Neither communicates, so the event is always GEX_EVENT_INVALID. */
gex_Event_t gex_EP_QueryBoundSegmentNB(gex_TM_t tm, gex_Rank_t rank, void** owneraddr_p,
                                       void** localaddr_p, uintptr_t* size_p, gex_Flags_t flags);
int gex_Segment_QueryBound(gex_TM_t tm, gex_Rank_t rank, void** owneraddr_p, void** localaddr_p,
                           uintptr_t* size_p);
gex_Client_t gex_EP_QueryClient(gex_EP_t ep);
gex_Flags_t gex_EP_QueryFlags(gex_EP_t ep);
gex_Segment_t gex_EP_QuerySegment(gex_EP_t ep);
gex_EP_Index_t gex_EP_QueryIndex(gex_EP_t ep);
void gex_EP_SetCData(gex_EP_t ep, const void* value);
void* gex_EP_QueryCData(gex_EP_t ep);

/* ---- Teams ----
 * They need no scratch space and leave the client's untouched, but recommend a page. */

size_t gex_TM_Split(gex_TM_t* new_tm_p, gex_TM_t parent_tm, int color, int key, void* scratch_addr,
                    size_t scratch_size, gex_Flags_t flags);
/* A team may have any one endpoint of a process. */
size_t gex_TM_Create(gex_TM_t* new_tms, size_t num_new_tms, gex_TM_t parent_tm,
                     const gex_EP_Location_t* args, size_t numargs, const gex_Addr_t* scratch_addrs,
                     size_t scratch_size, gex_Flags_t flags);
int gex_TM_Destroy(gex_TM_t tm, gex_Memvec_t* scratch_p, gex_Flags_t flags);
gex_TM_t gex_TM_Pair(gex_EP_t local_ep, gex_EP_Index_t remote_ep_index);
gex_Client_t gex_TM_QueryClient(gex_TM_t tm);
gex_EP_t gex_TM_QueryEP(gex_TM_t tm);
gex_Flags_t gex_TM_QueryFlags(gex_TM_t tm);
gex_Rank_t gex_TM_QueryRank(gex_TM_t tm);
gex_Rank_t gex_TM_QuerySize(gex_TM_t tm);
void gex_TM_SetCData(gex_TM_t tm, const void* value);
void* gex_TM_QueryCData(gex_TM_t tm);
gex_Rank_t gex_TM_TranslateRankToJobrank(gex_TM_t tm, gex_Rank_t rank);
gex_Rank_t gex_TM_TranslateJobrankToRank(gex_TM_t tm, gex_Rank_t jobrank);
gex_EP_Location_t gex_TM_TranslateRankToEP(gex_TM_t tm, gex_Rank_t rank, gex_Flags_t flags);

/* Once gex_Event_Wait has completed it, the messages that had arrived have been handled. */
gex_Event_t gex_Coll_BarrierNB(gex_TM_t tm, gex_Flags_t flags);

#pragma GCC visibility pop
GASNETT_END_EXTERNC

#endif
