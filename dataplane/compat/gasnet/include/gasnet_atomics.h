/* The memory barriers and atomics of gasnet_tools.h, which is the header to include. The weak forms
 * are the strong ones, so all are atomic between threads and signal-safe in every threading mode.
 */
#ifndef FARSIDE_GASNET_ATOMICS_H
#define FARSIDE_GASNET_ATOMICS_H

#include <stdint.h>

/* GASNet's write barrier also holds back later loads. */
#define gasnett_local_wmb() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define gasnett_local_rmb() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define gasnett_local_mb() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define gasnett_weak_wmb gasnett_local_wmb
#define gasnett_weak_rmb gasnett_local_rmb
#define gasnett_weak_mb gasnett_local_mb
#define gasnett_compiler_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#if defined(__x86_64__)
#define gasnett_spinloop_hint() __builtin_ia32_pause()
#else
#define gasnett_spinloop_hint() __asm__ __volatile__("yield")
#endif

#define GASNETT_ATOMIC_NONE 0
#define GASNETT_ATOMIC_RMB_PRE 1
#define GASNETT_ATOMIC_WMB_PRE 2
#define GASNETT_ATOMIC_MB_PRE 3
#define GASNETT_ATOMIC_RMB_POST 4
#define GASNETT_ATOMIC_WMB_POST 8
#define GASNETT_ATOMIC_MB_POST 12
#define GASNETT_ATOMIC_RMB_POST_IF_TRUE GASNETT_ATOMIC_RMB_POST
#define GASNETT_ATOMIC_RMB_POST_IF_FALSE GASNETT_ATOMIC_RMB_POST
#define GASNETT_ATOMIC_REL GASNETT_ATOMIC_WMB_PRE
#define GASNETT_ATOMIC_ACQ GASNETT_ATOMIC_RMB_POST
#define GASNETT_ATOMIC_ACQ_IF_TRUE GASNETT_ATOMIC_RMB_POST_IF_TRUE
#define GASNETT_ATOMIC_ACQ_IF_FALSE GASNETT_ATOMIC_RMB_POST_IF_FALSE

#define GASNETT_HAVE_ATOMIC_CAS 1
#define GASNETT_HAVE_ATOMIC_ADD_SUB 1
#define GASNETT_HAVE_STRONGATOMIC_CAS 1
#define GASNETT_HAVE_STRONGATOMIC_ADD_SUB 1

typedef uint32_t gasnett_atomic_val_t;
typedef int32_t gasnett_atomic_sval_t;
#define GASNETT_ATOMIC_MAX ((gasnett_atomic_val_t)UINT32_MAX)
#define GASNETT_ATOMIC_SIGNED_MIN ((gasnett_atomic_sval_t)INT32_MIN)
#define GASNETT_ATOMIC_SIGNED_MAX ((gasnett_atomic_sval_t)INT32_MAX)
#define gasnett_atomic_signed(value) ((gasnett_atomic_sval_t)(gasnett_atomic_val_t)(value))
#define gasnett_strongatomic_signed gasnett_atomic_signed

/* Clients may cast a pointer to any number of the same width. */
typedef struct __attribute__((__may_alias__)) {
  uint32_t farside_value;
} gasnett_atomic32_t;
typedef struct __attribute__((__may_alias__)) {
  uint64_t farside_value;
} gasnett_atomic64_t;
typedef gasnett_atomic32_t gasnett_atomic_t, gasnett_strongatomic_t, gasnett_strongatomic32_t;
typedef gasnett_atomic64_t gasnett_strongatomic64_t;

#define gasnett_atomic32_init(value) \
  { (uint32_t)(value) }
#define gasnett_atomic64_init(value) \
  { (uint64_t)(value) }
#define gasnett_atomic_init gasnett_atomic32_init
#define gasnett_strongatomic_init gasnett_atomic32_init
#define gasnett_strongatomic32_init gasnett_atomic32_init
#define gasnett_strongatomic64_init gasnett_atomic64_init

/* Every store releases and every load acquires, which leaves only some flags in need of a fence. */
static inline void farside_gasnet_fence_if(int wanted_) {
  if (wanted_ != 0) gasnett_local_mb();
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `Value` is a type. */
#define FARSIDE_GASNET_ATOMICS(kind, Value)                                                      \
  static inline void kind##_set(kind##_t* at_, Value value_, int flags_) {                       \
    __atomic_store_n(&at_->farside_value, value_, __ATOMIC_RELEASE);                             \
    farside_gasnet_fence_if(flags_& GASNETT_ATOMIC_MB_POST);                                     \
  }                                                                                              \
  static inline Value kind##_read(const kind##_t* at_, int flags_) {                             \
    farside_gasnet_fence_if(flags_&(GASNETT_ATOMIC_MB_PRE | GASNETT_ATOMIC_WMB_POST));           \
    return __atomic_load_n(&at_->farside_value, __ATOMIC_ACQUIRE);                               \
  }                                                                                              \
  static inline Value kind##_add(kind##_t* at_, Value operand_, int flags_) {                    \
    const Value sum_ = __atomic_add_fetch(&at_->farside_value, operand_, __ATOMIC_SEQ_CST);      \
    farside_gasnet_fence_if(flags_& GASNETT_ATOMIC_WMB_POST);                                    \
    return sum_;                                                                                 \
  }                                                                                              \
  static inline Value kind##_subtract(kind##_t* at_, Value operand_, int flags_) {               \
    return kind##_add(at_, 0 - operand_, flags_);                                                \
  }                                                                                              \
  static inline void kind##_increment(kind##_t* at_, int flags_) { kind##_add(at_, 1, flags_); } \
  static inline void kind##_decrement(kind##_t* at_, int flags_) {                               \
    kind##_subtract(at_, 1, flags_);                                                             \
  }                                                                                              \
  static inline int kind##_decrement_and_test(kind##_t* at_, int flags_) {                       \
    return kind##_subtract(at_, 1, flags_) == 0;                                                 \
  }                                                                                              \
  static inline Value kind##_swap(kind##_t* at_, Value value_, int flags_) {                     \
    const Value earlier_ = __atomic_exchange_n(&at_->farside_value, value_, __ATOMIC_SEQ_CST);   \
    farside_gasnet_fence_if(flags_& GASNETT_ATOMIC_WMB_POST);                                    \
    return earlier_;                                                                             \
  }                                                                                              \
  static inline int kind##_compare_and_swap(kind##_t* at_, Value old_, Value new_, int flags_) { \
    const int swapped_ = __atomic_compare_exchange_n(&at_->farside_value, &old_, new_, 0,        \
                                                     __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);        \
    farside_gasnet_fence_if(flags_& GASNETT_ATOMIC_WMB_POST);                                    \
    return swapped_;                                                                             \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

FARSIDE_GASNET_ATOMICS(gasnett_atomic, uint32_t)
FARSIDE_GASNET_ATOMICS(gasnett_atomic32, uint32_t)
FARSIDE_GASNET_ATOMICS(gasnett_atomic64, uint64_t)
FARSIDE_GASNET_ATOMICS(gasnett_strongatomic, uint32_t)
FARSIDE_GASNET_ATOMICS(gasnett_strongatomic32, uint32_t)
FARSIDE_GASNET_ATOMICS(gasnett_strongatomic64, uint64_t)

#endif
