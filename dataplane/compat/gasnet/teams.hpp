#pragma once

#include <gasnet_coll.h>

#include <optional>

#include "compat/gasnet/state.hpp"

/// GASNet-1 has no call that frees one.
struct farside_gasnet_team {  // NOLINT: a C name
  farside::Team team;
  /// That of its last barrier. The client lets one thread at a time into a barrier call.
  std::optional<std::uint32_t> agreed_id;
};

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

inline farside_gasnet_team& team_of(gasnet_team_handle_t handle) {
  static farside_gasnet_team all{attached_job().world()};
  if (handle == nullptr) throw_error(ErrorCode::kInvalidArgument, "the team is null");
  return handle == GASNET_TEAM_ALL ? all : *handle;
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
