// Atomic domains, and the operations that gasnet_ratomic.h does not inline.

#include <gasnet_ratomic.h>

#include "compat/gasnet/ex/initiation.hpp"
#include "compat/gasnet/ex/types.hpp"

namespace farside::gasnet {
namespace {

static_assert(FARSIDE_GEX_WATCHES_MEMORY == detail::kWatchesMemory);

struct Domain : farside_gex_ad {
  Member& member;
  gex_DT_t type;
  gex_OP_t operations;
  gex_Flags_t flags;
  const void* cdata = nullptr;
};

Domain& domain_of(gex_AD_t ad) { return static_cast<Domain&>(given(ad, "the atomic domain")); }

constexpr gex_OP_t with_fetching(gex_OP_t operations) {
  return operations | GEX_OP_TO_FETCHING(operations);
}
constexpr gex_OP_t kAtomicOperations = with_fetching(2 * GEX_OP_CAS - 1) | GEX_OP_GET;

/// The core's call for an operation that the domain has. The operands are the bits of `Value`s.
template <class Value>
core::AtomicCall call_for(gex_OP_t opcode, std::uint64_t first, std::uint64_t second) {
  using enum core::AtomicOp;
  using Bits = std::make_unsigned_t<detail::BitsOf<Value>>;
  const auto call = [](core::AtomicOp op, Bits operand, Bits expected = 0) {
    return core::AtomicCall{operand, expected, op, sizeof(Value)};
  };
  const auto negated = [](Bits bits) -> Bits {
    if constexpr (std::integral<Value>)
      return -bits;
    else
      return std::bit_cast<Bits>(-std::bit_cast<Value>(bits));
  };
  const auto one = std::bit_cast<Bits>(Value{1});
  switch (opcode >= GEX_OP_FAND ? GEX_OP_TO_NONFETCHING(opcode) : opcode) {
    case GEX_OP_AND: return call(kAnd, first);
    case GEX_OP_OR: return call(kOr, first);
    case GEX_OP_XOR: return call(kXor, first);
    case GEX_OP_ADD: return call(detail::kAddOf<Value>, first);
    case GEX_OP_SUB: return call(detail::kAddOf<Value>, negated(first));
    case GEX_OP_MULT: return call(detail::kMultiplyOf<Value>, first);
    case GEX_OP_MIN: return call(detail::kMinOf<Value>, first);
    case GEX_OP_MAX: return call(detail::kMaxOf<Value>, first);
    case GEX_OP_INC: return call(detail::kAddOf<Value>, one);
    case GEX_OP_DEC: return call(detail::kAddOf<Value>, negated(one));
    case GEX_OP_SET: return call(kSwap, first);
    case GEX_OP_CAS: return call(kCompareSwap, second, first);
    default: return call(kLoad, 0);
  }
}

/// `result` is null for an operation that does not fetch.
Status add_atomic(gex_Event_t& event, const core::Place& word, const core::AtomicCall& call,
                  void* result) {
  const auto start = [&](void* earlier) {
    return core::atomic_slowly(word.segment, word.rank, word.offset, call, earlier,
                               core::Completion::kRequest);
  };
  if (result != nullptr) return add(event, start(result));
  // As with puts, an event's first operation has a response of its own, and one flush does the
  // rest.
  if (event != nullptr) {
    event->operations->add_unconfirmed(word.rank);
    return start(nullptr).status;
  }
  std::vector<std::byte> unused(call.width);
  return add(event, start(unused.data()), &unused);
}

/// The rank in the domain's team, once the call is known to fit the domain.
gex_Rank_t checked_rank(const Domain& domain, gex_DT_t type, gex_OP_t opcode, gex_Rank_t rank,
                        gex_Flags_t flags) {
  if (type != domain.type) {
    throw_error(ErrorCode::kMismatch, "the call is for ", type_names(type), ", and its domain for ",
                type_names(domain.type));
  }
  if (!std::has_single_bit(opcode) || (opcode & domain.operations) == 0) {
    throw_error(ErrorCode::kInvalidArgument, operation_names(opcode),
                " is not one of its domain's operations, ", operation_names(domain.operations));
  }
  if ((flags & GEX_FLAG_RANK_IS_JOBRANK) == 0) return rank;
  const std::optional<int> member = domain.member.team.rank_of(static_cast<int>(rank));
  if (!member) throw_error(ErrorCode::kOutOfRange, "node ", rank, " is not in the domain's team");
  return *member;
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

void gex_AD_Create(gex_AD_t* ad_p, gex_TM_t tm, gex_DT_t dt, gex_OP_t ops, gex_Flags_t flags) {
  or_die(__func__, [=] {
    gex_AD_t& result = given(ad_p, "ad_p");
    Member& member = member_of(tm);
    const bool is_integer = with_type(dt, [](auto zero) { return std::integral<decltype(zero)>; });
    const gex_OP_t refused =
        ops & (~kAtomicOperations | (is_integer ? 0 : with_fetching(kBitwise)));
    if (ops == 0 || refused != 0) {
      throw_error(ErrorCode::kInvalidArgument, operation_names(refused),
                  " is no atomic operation on ", type_names(dt));
    }
    // The job's windows are those of all primordial endpoints.
    const bool differs = member.size != primordial_team().size || member.remote_index != 0 ||
                         std::ranges::any_of(member.locations, &gex_EP_Location_t::gex_ep_index);
    result = new Domain{
        {{member, differs ? farside_gex_tm{} : primordial_team()}}, member, dt, ops, flags};
    // Only the library's atomics are atomic against a gateway's accumulates.
    if (wanted_exposure() != GuestAccess::kReadWrite)
      result->farside_inlined[std::countr_zero(dt)] = ops;
    ++member.domains;
  });
}

void gex_AD_Destroy(gex_AD_t ad) {
  or_die(__func__, [=] {
    --domain_of(ad).member.domains;
    delete &domain_of(ad);
  });
}

FARSIDE_GEX_DEFINE_CDATA(AD, ad, domain_of)

gex_Flags_t gex_AD_QueryFlags(gex_AD_t ad) {
  return value_or_die(__func__, [=] { return domain_of(ad).flags; });
}

gex_TM_t gex_AD_QueryTM(gex_AD_t ad) {
  return value_or_die(__func__, [=] { return &domain_of(ad).member; });
}

gex_DT_t gex_AD_QueryDT(gex_AD_t ad) {
  return value_or_die(__func__, [=] { return domain_of(ad).type; });
}

gex_OP_t gex_AD_QueryOps(gex_AD_t ad) {
  return value_or_die(__func__, [=] { return domain_of(ad).operations; });
}

gex_Event_t farside_gex_AD_Op(gex_AD_t ad, gex_DT_t dt, void* result_p, gex_Rank_t rank,
                              void* address, gex_OP_t opcode, uint64_t operand1, uint64_t operand2,
                              gex_Flags_t flags, int form) {
  const char* name = form == FARSIDE_GEX_NB ? "gex_AD_OpNB" : "gex_AD_OpNBI";
  rank = value_or_die(name, [=] { return checked_rank(domain_of(ad), dt, opcode, rank, flags); });
  const auto category = opcode == GEX_OP_SET   ? &ThisThread::puts
                        : opcode == GEX_OP_GET ? &ThisThread::gets
                                               : &ThisThread::atomics;
  return initiate(name, form, category, &domain_of(ad).member, rank, flags,
                  [=](gex_Event_t& event, const core::Region& part) {
                    const core::AtomicCall call = with_type(dt, [=](auto zero) {
                      return call_for<decltype(zero)>(opcode, operand1, operand2);
                    });
                    if (reinterpret_cast<std::uintptr_t>(address) % call.width != 0) {
                      throw_error(ErrorCode::kInvalidArgument, address, " is not aligned to the ",
                                  +call.width, " bytes of ", type_names(dt));
                    }
                    void* result = opcode >= GEX_OP_FAND
                                       ? &given(static_cast<std::byte*>(result_p), "result_p")
                                       : nullptr;
                    farside_gex_before_read();
                    return add_atomic(event, place_of(part, address, call.width), call, result);
                  });
}

void farside_gex_wake(uint32_t* doorbell) {
  detail::wake(*reinterpret_cast<std::atomic<std::uint32_t>*>(doorbell));
}
