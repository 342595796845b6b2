/* GASNet-EX's events, puts and gets. gasnetex.h is the header to include. */
#ifndef FARSIDE_GASNETEX_RMA_H
#define FARSIDE_GASNETEX_RMA_H

#include "gasnetex_inlined.h"

GASNETT_BEGIN_EXTERNC
#pragma GCC visibility push(default)

/* ---- Events ----
 * Any thread may complete one. A test runs no handler. */

typedef unsigned int gex_EC_t;
#define GEX_EC_GET 0x01U
#define GEX_EC_PUT 0x02U
#define GEX_EC_AM 0x04U
#define GEX_EC_LC 0x08U
#define GEX_EC_RMW 0x10U
#define GEX_EC_ALL 0x1fU

int farside_gex_Event_Test(gex_Event_t event);
void farside_gex_Event_Wait(gex_Event_t event);
int farside_gex_NBI_Test(gex_EC_t event_mask);
void farside_gex_NBI_Wait(gex_EC_t event_mask);

FARSIDE_GASNET_INLINE int gex_Event_Test(gex_Event_t event_) {
  return event_ == GEX_EVENT_INVALID ? GASNET_OK : farside_gex_Event_Test(event_);
}
FARSIDE_GASNET_INLINE void gex_Event_Wait(gex_Event_t event_) {
  if (event_ != GEX_EVENT_INVALID) farside_gex_Event_Wait(event_);
}
int gex_Event_TestSome(gex_Event_t* events, size_t count, gex_Flags_t flags);
void gex_Event_WaitSome(gex_Event_t* events, size_t count, gex_Flags_t flags);
int gex_Event_TestAll(gex_Event_t* events, size_t count, gex_Flags_t flags);
void gex_Event_WaitAll(gex_Event_t* events, size_t count, gex_Flags_t flags);
/* The leaf of a category other than GEX_EC_LC and GEX_EC_AM completes when its root could. */
gex_Event_t gex_Event_QueryLeaf(gex_Event_t root, gex_EC_t event_category);

FARSIDE_GASNET_INLINE int gex_NBI_Test(gex_EC_t event_mask_, gex_Flags_t flags_) {
  (void)flags_;
  return farside_gex_thread.has_implicit == 0 ? GASNET_OK : farside_gex_NBI_Test(event_mask_);
}
FARSIDE_GASNET_INLINE void gex_NBI_Wait(gex_EC_t event_mask_, gex_Flags_t flags_) {
  (void)flags_;
  if (farside_gex_thread.has_implicit != 0) farside_gex_NBI_Wait(event_mask_);
}
void gex_NBI_BeginAccessRegion(gex_Flags_t flags);
gex_Event_t gex_NBI_EndAccessRegion(gex_Flags_t flags);

/* ---- Transfers ----
 * Within a neighbourhood all are complete on return. The SEG_OFFSET flags are refused, and the
 * other assertions about segments and peers have no effect. */

typedef uintptr_t gex_RMA_Value_t;
#define SIZEOF_GEX_RMA_VALUE_T __SIZEOF_POINTER__

gex_Event_t farside_gex_RMA_Put(gex_TM_t tm, gex_Rank_t rank, void* dest, const void* src,
                                size_t nbytes, gex_Event_t* lc_opt, gex_Flags_t flags, int form);
gex_Event_t farside_gex_RMA_Get(gex_TM_t tm, void* dest, gex_Rank_t rank, const void* src,
                                size_t nbytes, gex_Flags_t flags, int form);
GASNETT_NORETURN void farside_gex_refuse_value(size_t nbytes);

FARSIDE_GASNET_INLINE gex_Event_t farside_gex_put(gex_TM_t tm_, gex_Rank_t rank_, void* dest_,
                                                  const void* src_, size_t nbytes_,
                                                  gex_Event_t* lc_opt_, gex_Flags_t flags_,
                                                  int form_) {
  const struct farside_gex_window* const window_ = farside_gex_reach(tm_, rank_, dest_, nbytes_);
  const int names_event_ = (uintptr_t)lc_opt_ > (uintptr_t)GEX_EVENT_GROUP;
  const int is_allowed_ = lc_opt_ == GEX_EVENT_NOW || lc_opt_ == GEX_EVENT_DEFER ||
                          (form_ == FARSIDE_GEX_NB ? names_event_ : lc_opt_ == GEX_EVENT_GROUP);
  if_pf(window_ == NULL || !is_allowed_ || (flags_ & GEX_FLAG_SELF_SEG_OFFSET) != 0) {
    return farside_gex_RMA_Put(tm_, rank_, dest_, src_, nbytes_, lc_opt_, flags_, form_);
  }
  farside_gex_copy(farside_gex_direct(window_, dest_), src_, nbytes_);
  farside_gex_after_write();
  farside_gex_count(&farside_gex_thread.puts, nbytes_);
  if (names_event_) *lc_opt_ = GEX_EVENT_INVALID;
  return GEX_EVENT_INVALID;
}

FARSIDE_GASNET_INLINE gex_Event_t farside_gex_get(gex_TM_t tm_, void* dest_, gex_Rank_t rank_,
                                                  const void* src_, size_t nbytes_,
                                                  gex_Flags_t flags_, int form_) {
  const struct farside_gex_window* const window_ = farside_gex_reach(tm_, rank_, src_, nbytes_);
  if_pf(window_ == NULL || (flags_ & GEX_FLAG_SELF_SEG_OFFSET) != 0) {
    return farside_gex_RMA_Get(tm_, dest_, rank_, src_, nbytes_, flags_, form_);
  }
  farside_gex_before_read();
  farside_gex_copy(dest_, farside_gex_direct(window_, src_), nbytes_);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  farside_gex_count(&farside_gex_thread.gets, nbytes_);
  return GEX_EVENT_INVALID;
}

FARSIDE_GASNET_INLINE int gex_RMA_PutBlocking(gex_TM_t tm_, gex_Rank_t rank_, void* dest_,
                                              const void* src_, size_t nbytes_,
                                              gex_Flags_t flags_) {
  return farside_gex_put(tm_, rank_, dest_, src_, nbytes_, GEX_EVENT_DEFER, flags_,
                         FARSIDE_GEX_BLOCKING) != GEX_EVENT_INVALID;
}
FARSIDE_GASNET_INLINE int gex_RMA_PutNBI(gex_TM_t tm_, gex_Rank_t rank_, void* dest_,
                                         const void* src_, size_t nbytes_, gex_Event_t* lc_opt_,
                                         gex_Flags_t flags_) {
  return farside_gex_put(tm_, rank_, dest_, src_, nbytes_, lc_opt_, flags_, FARSIDE_GEX_NBI) !=
         GEX_EVENT_INVALID;
}
FARSIDE_GASNET_INLINE gex_Event_t gex_RMA_PutNB(gex_TM_t tm_, gex_Rank_t rank_, void* dest_,
                                                const void* src_, size_t nbytes_,
                                                gex_Event_t* lc_opt_, gex_Flags_t flags_) {
  return farside_gex_put(tm_, rank_, dest_, src_, nbytes_, lc_opt_, flags_, FARSIDE_GEX_NB);
}

FARSIDE_GASNET_INLINE int gex_RMA_GetBlocking(gex_TM_t tm_, void* dest_, gex_Rank_t rank_,
                                              const void* src_, size_t nbytes_,
                                              gex_Flags_t flags_) {
  return farside_gex_get(tm_, dest_, rank_, src_, nbytes_, flags_, FARSIDE_GEX_BLOCKING) !=
         GEX_EVENT_INVALID;
}
FARSIDE_GASNET_INLINE int gex_RMA_GetNBI(gex_TM_t tm_, void* dest_, gex_Rank_t rank_,
                                         const void* src_, size_t nbytes_, gex_Flags_t flags_) {
  return farside_gex_get(tm_, dest_, rank_, src_, nbytes_, flags_, FARSIDE_GEX_NBI) !=
         GEX_EVENT_INVALID;
}
FARSIDE_GASNET_INLINE gex_Event_t gex_RMA_GetNB(gex_TM_t tm_, void* dest_, gex_Rank_t rank_,
                                                const void* src_, size_t nbytes_,
                                                gex_Flags_t flags_) {
  return farside_gex_get(tm_, dest_, rank_, src_, nbytes_, flags_, FARSIDE_GEX_NB);
}

/* A value's bytes of lowest order come first on the machines that Farside runs on. */
FARSIDE_GASNET_INLINE size_t farside_gex_value_bytes(size_t nbytes_) {
  if_pf(nbytes_ - 1 >= sizeof(gex_RMA_Value_t)) farside_gex_refuse_value(nbytes_);
  return nbytes_;
}
FARSIDE_GASNET_INLINE gex_RMA_Value_t gex_RMA_GetBlockingVal(gex_TM_t tm_, gex_Rank_t rank_,
                                                             const void* src_, size_t nbytes_,
                                                             gex_Flags_t flags_) {
  gex_RMA_Value_t value_ = 0;
  gex_RMA_GetBlocking(tm_, &value_, rank_, src_, farside_gex_value_bytes(nbytes_),
                      flags_ & ~GEX_FLAG_IMMEDIATE);
  return value_;
}
FARSIDE_GASNET_INLINE int gex_RMA_PutBlockingVal(gex_TM_t tm_, gex_Rank_t rank_, void* dest_,
                                                 gex_RMA_Value_t value_, size_t nbytes_,
                                                 gex_Flags_t flags_) {
  return gex_RMA_PutBlocking(tm_, rank_, dest_, &value_, farside_gex_value_bytes(nbytes_), flags_);
}
FARSIDE_GASNET_INLINE int gex_RMA_PutNBIVal(gex_TM_t tm_, gex_Rank_t rank_, void* dest_,
                                            gex_RMA_Value_t value_, size_t nbytes_,
                                            gex_Flags_t flags_) {
  return gex_RMA_PutNBI(tm_, rank_, dest_, &value_, farside_gex_value_bytes(nbytes_), GEX_EVENT_NOW,
                        flags_);
}
FARSIDE_GASNET_INLINE gex_Event_t gex_RMA_PutNBVal(gex_TM_t tm_, gex_Rank_t rank_, void* dest_,
                                                   gex_RMA_Value_t value_, size_t nbytes_,
                                                   gex_Flags_t flags_) {
  return gex_RMA_PutNB(tm_, rank_, dest_, &value_, farside_gex_value_bytes(nbytes_), GEX_EVENT_NOW,
                       flags_);
}

#pragma GCC visibility pop
GASNETT_END_EXTERNC

#endif
