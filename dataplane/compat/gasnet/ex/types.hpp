#pragma once

#include <string>

#include "compat/gasnet/state.hpp"

// The data types and operations of atomics and reductions.
#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// `GEX_DT_I32|GEX_DT_FLT`, for an error.
std::string type_names(gex_DT_t types);
std::string operation_names(gex_OP_t operations);

inline constexpr gex_OP_t kBitwise = GEX_OP_AND | GEX_OP_OR | GEX_OP_XOR;

/// Calls `visit` with a zero of the built-in type, and throws for any other.
template <class Visit>
[[gnu::always_inline]] inline auto with_type(gex_DT_t type, const Visit& visit) {
  switch (type) {
    case GEX_DT_I32: return visit(std::int32_t{});
    case GEX_DT_U32: return visit(std::uint32_t{});
    case GEX_DT_I64: return visit(std::int64_t{});
    case GEX_DT_U64: return visit(std::uint64_t{});
    case GEX_DT_FLT: return visit(float{});
    case GEX_DT_DBL: return visit(double{});
    default:
      throw_error(ErrorCode::kInvalidArgument, type_names(type), " is not one built-in type");
  }
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
