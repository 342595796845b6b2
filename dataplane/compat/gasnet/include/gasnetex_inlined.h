/* What the inlined puts, gets and atomics read. Whatever they cannot do (another neighbourhood,
 * misuse) fails one of their checks and goes to the library. None of this is for clients. */
#ifndef FARSIDE_GASNETEX_INLINED_H
#define FARSIDE_GASNETEX_INLINED_H

#include "gasnetex_objects.h"

GASNETT_BEGIN_EXTERNC
#pragma GCC visibility push(default)

/* A rank's attached segment. It has no bytes unless this process maps it. */
struct farside_gex_window {
  uintptr_t address;
  uintptr_t bytes;
  char* direct;
  /* The owner's word that says whether it sleeps. */
  uint32_t* doorbell;
};

/* The start of a team member, or of a pair. */
struct farside_gex_tm {
  const struct farside_gex_window* farside_windows;
  gex_Rank_t farside_window_count;
};

struct farside_gex_traffic {
  uint64_t operations;
  /* Beyond 8 for each, and wrapping where they have fewer, so that a word costs one addition. */
  uint64_t further_bytes;
};

struct farside_gex_thread {
  /* Not zero in a handler, under a handler-safe lock, and between a Prepare and its Commit. */
  uint32_t restrictions;
  /* A write that is complete must come before the thread's later reads. That takes a fence, which
   * costs several times what a small put does, so the first read after such a write pays for it. */
  uint8_t owes_fence;
  /* Whether there may be implicit operations under way, or an access region. */
  uint8_t has_implicit;
  /* The thread's next poll, barrier or wait adds these to the job's metrics. */
  struct farside_gex_traffic puts, gets, atomics;
};
extern __thread struct farside_gex_thread farside_gex_thread
    __attribute__((__tls_model__("initial-exec")));

/* How a call completes. */
enum { FARSIDE_GEX_BLOCKING, FARSIDE_GEX_NB, FARSIDE_GEX_NBI };

/* The window that has `nbytes_` at `address_`, if this thread may touch it now. */
FARSIDE_GASNET_INLINE const struct farside_gex_window* farside_gex_reach(
    const struct farside_gex_tm* tm_, gex_Rank_t rank_, const void* address_, size_t nbytes_) {
  if_pf(tm_ == NULL || rank_ >= tm_->farside_window_count ||
        farside_gex_thread.restrictions != 0) return NULL;
  const struct farside_gex_window* const window_ = tm_->farside_windows + rank_;
  const uintptr_t offset_ = (uintptr_t)address_ - window_->address;
  if_pf(offset_ >= window_->bytes || nbytes_ - 1 > window_->bytes - offset_ - 1) return NULL;
  return window_;
}

FARSIDE_GASNET_INLINE char* farside_gex_direct(const struct farside_gex_window* window_,
                                               const void* address_) {
  return window_->direct + ((uintptr_t)address_ - window_->address);
}

FARSIDE_GASNET_INLINE void farside_gex_count(struct farside_gex_traffic* traffic_, size_t nbytes_) {
  traffic_->operations += 1;
  if (nbytes_ != 8) traffic_->further_bytes += nbytes_ - 8;
}

FARSIDE_GASNET_INLINE void farside_gex_after_write(void) {
  farside_gex_thread.owes_fence = 1;
  __atomic_thread_fence(__ATOMIC_RELEASE);
}

FARSIDE_GASNET_INLINE void farside_gex_before_read(void) {
  if_pt(farside_gex_thread.owes_fence == 0) return;
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  farside_gex_thread.owes_fence = 0;
}

/* One store for a word. The C library stores a word twice, and the second store could undo what a
 * rank that has seen the first writes there. */
FARSIDE_GASNET_INLINE void farside_gex_copy(void* to_, const void* from_, size_t nbytes_) {
  if (!__builtin_constant_p(nbytes_)) {
    /* Or the compiler would warn of a buffer that is shorter than a word. */
    __asm__("" : "+r"(to_), "+r"(from_));
  }
  if (nbytes_ == 8) {
    memmove(to_, from_, 8);
  } else if (nbytes_ == 4) {
    memmove(to_, from_, 4);
  } else {
    memmove(to_, from_, nbytes_);
  }
}

#pragma GCC visibility pop
GASNETT_END_EXTERNC

#endif
