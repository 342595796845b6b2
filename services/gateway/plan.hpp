#pragma once

#include <farside/detail/atomic_op.hpp>
#include <farside/detail/transfer.hpp>
#include <memory>
#include <optional>

#include "farside/v1/gateway.pb.h"
#include "gateway/directory.hpp"
#include "gateway/selection.hpp"

// Checks a client's request against the exposure that it names, before a byte moves. All of these
// throw a `StatusError`.
namespace farside::services {

struct TransferPlan {
  std::shared_ptr<const ResolvedExposure> target;
  /// For a segment, whose part at this owner counts as an array of one dimension.
  std::optional<int> owner;
  Selection selection;
  detail::Action action;
};

struct AtomicPlan {
  /// Of one element.
  TransferPlan word;
  detail::AtomicCall call;
  bool is_signed;
};

TransferPlan plan_get(std::shared_ptr<const ResolvedExposure> target, const v1::Region& region);
TransferPlan plan_write(std::shared_ptr<const ResolvedExposure> target, detail::Verb verb,
                        const v1::Update& update);
AtomicPlan plan_atomic(std::shared_ptr<const ResolvedExposure> target,
                       const v1::AtomicRequest& request);

/// For a log: `'temperature' of job 'heat', 1 from 0 x 150 from 0 by 2`.
std::string describe(const v1::Region& region);

}  // namespace farside::services
