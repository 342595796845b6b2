#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/fd.hpp"
#include "common/event_loop.hpp"
#include "farside/v1/rank.pb.h"

namespace farside::services {

/// Has `farside stacks` add the stacks to ranks' states. That is a process of its own, since it
/// takes long, and since the kernel lets the ranks go on however it ends.
class StackRequest {
 public:
  using Done = std::function<void(std::vector<v1::RankState>)>;

  /// Calls `done` once and later, which may destroy this. Throws `Error`.
  StackRequest(EventLoop& loop, std::vector<v1::RankState> ranks, Done done);
  ~StackRequest();

 private:
  void conclude();

  std::vector<v1::RankState> ranks_;
  Done done_;
  /// Has a `v1::Report` for each rank in turn, end to end.
  Fd results_;
  Fd process_;
  std::optional<Watch> exit_;
  Timer deadline_;
};

}  // namespace farside::services
