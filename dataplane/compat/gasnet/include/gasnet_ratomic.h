/* GASNet-EX's remote atomics, on Farside's own. Within a neighbourhood they are inlined, and
 * complete on return. Each one both releases and acquires, whatever its flags. */
#ifndef FARSIDE_GASNET_RATOMIC_H
#define FARSIDE_GASNET_RATOMIC_H

#include "gasnetex.h"

GASNETT_BEGIN_EXTERNC
#pragma GCC visibility push(default)

/* The start of a domain. */
typedef struct farside_gex_ad {
  /* The windows by the team's ranks, and by the job's. */
  struct farside_gex_tm farside_ranks[2];
  /* For each type by the number of its bit, the operations that may be inlined. */
  gex_OP_t farside_inlined[6];
} * gex_AD_t;
#define GEX_AD_INVALID ((gex_AD_t)0)

/* Neither communicates. */
void gex_AD_Create(gex_AD_t* ad_p, gex_TM_t tm, gex_DT_t dt, gex_OP_t ops, gex_Flags_t flags);
void gex_AD_Destroy(gex_AD_t ad);
gex_Flags_t gex_AD_QueryFlags(gex_AD_t ad);
gex_TM_t gex_AD_QueryTM(gex_AD_t ad);
gex_DT_t gex_AD_QueryDT(gex_AD_t ad);
gex_OP_t gex_AD_QueryOps(gex_AD_t ad);
void gex_AD_SetCData(gex_AD_t ad, const void* value);
void* gex_AD_QueryCData(gex_AD_t ad);

/* The operands are the bits of numbers of type `dt`. */
gex_Event_t farside_gex_AD_Op(gex_AD_t ad, gex_DT_t dt, void* result_p, gex_Rank_t rank,
                              void* address, gex_OP_t opcode, uint64_t operand1, uint64_t operand2,
                              gex_Flags_t flags, int form);

/* The bit of a doorbell that asks for a wake-up after an atomic. */
#define FARSIDE_GEX_WATCHES_MEMORY 2U
void farside_gex_wake(uint32_t* doorbell);

/* Null where the operation is for the library. */
FARSIDE_GASNET_INLINE const struct farside_gex_window* farside_gex_reach_word(
    gex_AD_t ad_, gex_DT_t dt_, size_t width_, const void* result_, gex_Rank_t rank_,
    const void* address_, gex_OP_t opcode_, gex_Flags_t flags_) {
  if_pf(ad_ == NULL || (ad_->farside_inlined[__builtin_ctz(dt_)] & opcode_) == 0 ||
        (opcode_ & (opcode_ - 1)) != 0 || (opcode_ >= GEX_OP_FAND && result_ == NULL) ||
        (uintptr_t)address_ % width_ != 0 || (flags_ & GEX_FLAG_SELF_SEG_OFFSET) != 0) {
    return NULL;
  }
  /* A segment has whole pages, so it has all of an aligned word or none. */
  return farside_gex_reach(&ad_->farside_ranks[(flags_ & GEX_FLAG_RANK_IS_JOBRANK) != 0], rank_,
                           address_, 1);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `Value` and `Bits` are types. */

/* Defines gex_AD_OpNB_DT and gex_AD_OpNBI_DT. `Sum` is the type in which sums and products are
 * made: `Bits` for integers, so that they wrap around. */
#define FARSIDE_GEX_ATOMICS(DT, Value, Bits, Sum)                                                 \
  FARSIDE_GASNET_INLINE Bits farside_gex_bits_##DT(Value value_) {                                \
    Bits bits_;                                                                                   \
    memcpy(&bits_, &value_, sizeof bits_);                                                        \
    return bits_;                                                                                 \
  }                                                                                               \
  /* For the operations that a CPU has no instruction for. */                                     \
  FARSIDE_GASNET_INLINE Bits farside_gex_update_##DT(Bits* word_, gex_OP_t op_, Value right_) {   \
    Bits earlier_ = __atomic_load_n(word_, __ATOMIC_RELAXED);                                     \
    Value left_;                                                                                  \
    do {                                                                                          \
      memcpy(&left_, &earlier_, sizeof left_);                                                    \
      left_ = op_ == GEX_OP_MIN    ? (right_ < left_ ? right_ : left_)                            \
              : op_ == GEX_OP_MAX  ? (left_ < right_ ? right_ : left_)                            \
              : op_ == GEX_OP_MULT ? (Value)((Sum)left_ * (Sum)right_)                            \
                                   : (Value)((Sum)left_ + (Sum)right_);                           \
    } while (!__atomic_compare_exchange_n(word_, &earlier_, farside_gex_bits_##DT(left_), 1,      \
                                          __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));                   \
    return earlier_;                                                                              \
  }                                                                                               \
  FARSIDE_GASNET_INLINE Bits farside_gex_apply_##DT(Bits* word_, gex_OP_t opcode_, Value first_,  \
                                                    Value second_) {                              \
    const gex_OP_t op_ = opcode_ >= GEX_OP_FAND ? GEX_OP_TO_NONFETCHING(opcode_) : opcode_;       \
    Bits bits_ = farside_gex_bits_##DT(first_);                                                   \
    if (opcode_ == GEX_OP_GET) {                                                                  \
      farside_gex_before_read();                                                                  \
      return __atomic_load_n(word_, __ATOMIC_ACQUIRE);                                            \
    }                                                                                             \
    if (opcode_ == GEX_OP_SET) {                                                                  \
      __atomic_store_n(word_, bits_, __ATOMIC_RELEASE);                                           \
      farside_gex_after_write();                                                                  \
      return 0;                                                                                   \
    }                                                                                             \
    switch (op_) {                                                                                \
      case GEX_OP_SET: return __atomic_exchange_n(word_, bits_, __ATOMIC_SEQ_CST);                \
      case GEX_OP_AND: return __atomic_fetch_and(word_, bits_, __ATOMIC_SEQ_CST);                 \
      case GEX_OP_OR: return __atomic_fetch_or(word_, bits_, __ATOMIC_SEQ_CST);                   \
      case GEX_OP_XOR: return __atomic_fetch_xor(word_, bits_, __ATOMIC_SEQ_CST);                 \
      case GEX_OP_CAS:                                                                            \
        __atomic_compare_exchange_n(word_, &bits_, farside_gex_bits_##DT(second_), 0,             \
                                    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);                          \
        return bits_;                                                                             \
      case GEX_OP_MIN:                                                                            \
      case GEX_OP_MAX:                                                                            \
      case GEX_OP_MULT: return farside_gex_update_##DT(word_, op_, first_);                       \
      default: break;                                                                             \
    }                                                                                             \
    if ((op_ & (GEX_OP_INC | GEX_OP_DEC)) != 0) first_ = 1;                                       \
    if ((op_ & (GEX_OP_SUB | GEX_OP_DEC)) != 0) first_ = (Value) - (Sum)first_;                   \
    if (GEX_DT_##DT >= GEX_DT_FLT) return farside_gex_update_##DT(word_, GEX_OP_ADD, first_);     \
    return __atomic_fetch_add(word_, farside_gex_bits_##DT(first_), __ATOMIC_SEQ_CST);            \
  }                                                                                               \
  FARSIDE_GASNET_INLINE gex_Event_t farside_gex_atomic_##DT(                                      \
      gex_AD_t ad_, Value* result_, gex_Rank_t rank_, void* address_, gex_OP_t opcode_,           \
      Value first_, Value second_, gex_Flags_t flags_, int form_) {                               \
    const struct farside_gex_window* const window_ = farside_gex_reach_word(                      \
        ad_, GEX_DT_##DT, sizeof(Bits), result_, rank_, address_, opcode_, flags_);               \
    if_pf(window_ == NULL) {                                                                      \
      return farside_gex_AD_Op(ad_, GEX_DT_##DT, result_, rank_, address_, opcode_,               \
                               farside_gex_bits_##DT(first_), farside_gex_bits_##DT(second_),     \
                               flags_, form_);                                                    \
    }                                                                                             \
    /* Read first, since a load after the atomic would wait for it. A sleeper's first sleep is    \
     * short. */                                                                                  \
    const int wakes_ =                                                                            \
        opcode_ != GEX_OP_GET &&                                                                  \
        (__atomic_load_n(window_->doorbell, __ATOMIC_RELAXED) & FARSIDE_GEX_WATCHES_MEMORY) != 0; \
    farside_gex_count(&farside_gex_thread.atomics, sizeof(Bits));                                 \
    const Bits earlier_ = farside_gex_apply_##DT(                                                 \
        (Bits*)(void*)farside_gex_direct(window_, address_), opcode_, first_, second_);           \
    if (opcode_ >= GEX_OP_FAND) memcpy(result_, &earlier_, sizeof earlier_);                      \
    if_pf(wakes_) farside_gex_wake(window_->doorbell);                                            \
    return GEX_EVENT_INVALID;                                                                     \
  }                                                                                               \
  FARSIDE_GASNET_INLINE gex_Event_t gex_AD_OpNB_##DT(                                             \
      gex_AD_t ad_, Value* result_, gex_Rank_t rank_, void* address_, gex_OP_t opcode_,           \
      Value first_, Value second_, gex_Flags_t flags_) {                                          \
    return farside_gex_atomic_##DT(ad_, result_, rank_, address_, opcode_, first_, second_,       \
                                   flags_, FARSIDE_GEX_NB);                                       \
  }                                                                                               \
  FARSIDE_GASNET_INLINE int gex_AD_OpNBI_##DT(gex_AD_t ad_, Value* result_, gex_Rank_t rank_,     \
                                              void* address_, gex_OP_t opcode_, Value first_,     \
                                              Value second_, gex_Flags_t flags_) {                \
    return farside_gex_atomic_##DT(ad_, result_, rank_, address_, opcode_, first_, second_,       \
                                   flags_, FARSIDE_GEX_NBI) != GEX_EVENT_INVALID;                 \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

FARSIDE_GEX_ATOMICS(I32, int32_t, uint32_t, uint32_t)
FARSIDE_GEX_ATOMICS(U32, uint32_t, uint32_t, uint32_t)
FARSIDE_GEX_ATOMICS(I64, int64_t, uint64_t, uint64_t)
FARSIDE_GEX_ATOMICS(U64, uint64_t, uint64_t, uint64_t)
FARSIDE_GEX_ATOMICS(FLT, float, uint32_t, float)
FARSIDE_GEX_ATOMICS(DBL, double, uint64_t, double)

#pragma GCC visibility pop
GASNETT_END_EXTERNC

#endif
