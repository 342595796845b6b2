// GASNet-EX's barrier, broadcast and reductions.

#include <gasnet_coll.h>

#include "compat/gasnet/events.hpp"
#include "compat/gasnet/ex/teams.hpp"
#include "compat/gasnet/ex/types.hpp"
#include "compat/gasnet/handlers.hpp"
#include "compat/gasnet/polling.hpp"

namespace farside::gasnet {
namespace {

struct UsersOperation {
  gex_Coll_ReduceFn_t function;
  const void* cdata;
  std::size_t element_bytes;

  /// The client's function puts its result in the right operands, and needs both aligned, as `left`
  /// is in a non-blocking reduction.
  static void combine(const void* erased, std::byte* left, const std::byte* right,
                      std::size_t bytes) {
    const auto& [function, cdata, element_bytes] = *static_cast<const UsersOperation*>(erased);
    std::vector<std::byte> result(right, right + bytes);
    function(left, result.data(), bytes / element_bytes, cdata);
    std::memcpy(left, result.data(), bytes);
  }
};

template <class Value, class Operation>
detail::Reduction built_in() {
  static constexpr Operation kOperation;
  return detail::reduction_of<Value>(kOperation);
}

template <class Value>
std::optional<detail::Reduction> built_in_for(gex_OP_t op) {
  if (op == GEX_OP_ADD) return built_in<Value, Sum>();
  if (op == GEX_OP_MULT) return built_in<Value, Product>();
  if (op == GEX_OP_MIN) return built_in<Value, Min>();
  if (op == GEX_OP_MAX) return built_in<Value, Max>();
  if constexpr (std::integral<Value>) {
    if (op == GEX_OP_AND) return built_in<Value, BitAnd>();
    if (op == GEX_OP_OR) return built_in<Value, BitOr>();
    if (op == GEX_OP_XOR) return built_in<Value, BitXor>();
  }
  return std::nullopt;
}

/// The arguments that both reductions have.
struct Reduce {
  void* dst;
  const void* src;
  gex_DT_t type;
  std::size_t element_bytes;
  std::size_t count;
  gex_OP_t op;
  gex_Coll_ReduceFn_t function;
  const void* cdata;

  /// `keep` gets what the result points to.
  detail::Reduction reduction(std::shared_ptr<const void>& keep) const {
    const std::size_t built_in_bytes = type == GEX_DT_USER
                                           ? element_bytes
                                           : with_type(type, [](auto zero) { return sizeof zero; });
    if (element_bytes != built_in_bytes) {
      throw_error(ErrorCode::kInvalidArgument, "dt_sz is ", element_bytes, ", and ",
                  type_names(type), " has ", built_in_bytes, " bytes");
    }
    if (element_bytes == 0 || element_bytes > detail::kMaxReducedElementBytes) {
      throw_error(ErrorCode::kTooLarge, "dt_sz is ", element_bytes, "; it must be from 1 to ",
                  detail::kMaxReducedElementBytes);
    }
    if (op == GEX_OP_USER || op == GEX_OP_USER_NC) {
      keep = std::make_shared<UsersOperation>(
          UsersOperation{&given(function, "user_op"), cdata, element_bytes});
      return {UsersOperation::combine, keep.get(), static_cast<std::uint32_t>(element_bytes),
              detail::Operator::kUsers, std::nullopt};
    }
    const auto found = type == GEX_DT_USER ? std::nullopt : with_type(type, [&](auto zero) {
      return built_in_for<decltype(zero)>(op);
    });
    if (!found)
      throw_error(ErrorCode::kInvalidArgument, operation_names(op), " is no reduction of ",
                  type_names(type));
    return *found;
  }

  /// With no `root`, to all.
  gex_Event_t start(gex_TM_t tm, std::optional<gex_Rank_t> root) const {
    const Team& team = member_of(tm).team;
    std::shared_ptr<const void> keep;
    const detail::Reduction how = reduction(keep);
    const std::uint64_t bytes = detail::saturated(count, element_bytes);
    if (bytes > PTRDIFF_MAX)
      throw_error(ErrorCode::kTooLarge, "dt_cnt is ", count, ", which no memory holds");
    const bool has_result = !root || std::cmp_equal(*root, team.rank());
    if (bytes != 0) given(static_cast<const std::byte*>(src), "src");
    if (bytes != 0 && has_result) given(static_cast<std::byte*>(dst), "dst");
    const std::span to(static_cast<std::byte*>(dst), has_result ? bytes : 0);
    return event_of((root ? core::start_reduce(team.key(), bytes_at(src, bytes), to, how, keep,
                                               static_cast<int>(*root))
                          : core::start_all_reduce(team.key(), bytes_at(src, bytes), to, how, keep))
                        .or_throw());
  }
};

}  // namespace
}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

gex_Event_t gex_Coll_BarrierNB(gex_TM_t tm, gex_Flags_t /*flags*/) {
  return value_or_die(__func__, [=] {
    report_inlined_traffic();
    const Request barrier = member_of(tm).team.barrier_async();
    // No wait will.
    if (barrier.was_immediate()) handle_arrivals();
    return event_of(barrier);
  });
}

gex_Event_t gex_Coll_BroadcastNB(gex_TM_t tm, gex_Rank_t root, void* dst, const void* src,
                                 size_t nbytes, gex_Flags_t /*flags*/) {
  return value_or_die(__func__, [=] {
    const Team& team = member_of(tm).team;
    const std::span data(static_cast<std::byte*>(dst), nbytes);
    if (nbytes != 0) given(data.data(), "dst");
    if (nbytes != 0 && std::cmp_equal(root, team.rank()) && src != dst) {
      std::memmove(dst, &given(static_cast<const std::byte*>(src), "src"), nbytes);
    }
    return event_of(team.broadcast_async(data, static_cast<int>(root)));
  });
}

gex_Event_t gex_Coll_ReduceToOneNB(gex_TM_t tm, gex_Rank_t root, void* dst, const void* src,
                                   gex_DT_t dt, size_t dt_sz, size_t dt_cnt, gex_OP_t op,
                                   gex_Coll_ReduceFn_t user_op, void* user_cdata,
                                   gex_Flags_t /*flags*/) {
  return value_or_die(__func__, [=] {
    return Reduce{dst, src, dt, dt_sz, dt_cnt, op, user_op, user_cdata}.start(tm, root);
  });
}

gex_Event_t gex_Coll_ReduceToAllNB(gex_TM_t tm, void* dst, const void* src, gex_DT_t dt,
                                   size_t dt_sz, size_t dt_cnt, gex_OP_t op,
                                   gex_Coll_ReduceFn_t user_op, void* user_cdata,
                                   gex_Flags_t /*flags*/) {
  return value_or_die(__func__, [=] {
    return Reduce{dst, src, dt, dt_sz, dt_cnt, op, user_op, user_cdata}.start(tm, std::nullopt);
  });
}
