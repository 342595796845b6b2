#pragma once

#include <cstdint>
#include <deque>

#include "common/limits.hpp"
#include "farside/v1/bootstrap.pb.h"

namespace farside::services {

/// The latest control barriers that a job has passed. A barrier needs every host, so a host that
/// is cut off can fall behind only by those that were open, and older ones can be forgotten.
class BarrierLog {
 public:
  /// False, and nothing changes, if this pass is not news.
  bool add(const v1::BarrierPassed& pass) {
    if (pass.generation() <= generation()) return false;
    if (recent_.size() == kMaxOpenBarriers) recent_.pop_front();
    recent_.push_back(pass);
    return true;
  }

  [[nodiscard]] std::uint64_t generation() const {
    return recent_.empty() ? 0 : recent_.back().generation();
  }
  [[nodiscard]] const std::deque<v1::BarrierPassed>& recent() const { return recent_; }

 private:
  std::deque<v1::BarrierPassed> recent_;
};

}  // namespace farside::services
