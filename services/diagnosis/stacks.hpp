#pragma once

#include <optional>
#include <span>

#include "farside/v1/admin.pb.h"

namespace farside::services {

/// As `v1::DiagnoseJobResponse::stacks`, for the ranks in `focus` or all.
google::protobuf::RepeatedPtrField<v1::StackGroup> merge_stacks(
    std::span<const v1::RankState> states, const std::optional<v1::RankRange>& focus);

}  // namespace farside::services
