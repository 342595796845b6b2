#pragma once

#include <set>

#include "base/failure.hpp"
#include "control/stream.hpp"
#include "farside/v1/admin.pb.h"

namespace farside::services {

/// A call that wants to hear of jobs.
class Watcher : public Call {
 public:
  /// The watcher drops what its caller has not asked for, or may not see.
  virtual void offer(const v1::Job& job) = 0;
  /// For a job that an earlier service has lost, and whose agents have not come back to this one.
  virtual void offer_abandoned(const v1::Job& job) = 0;
};

class Watches {
 public:
  explicit Watches(std::size_t limit) : limit_(limit) {}

  /// Throws `Error` at the limit.
  void add(Watcher& watcher) {
    if (watchers_.size() >= limit_) {
      fail(ErrorCode::kExhausted, "the control service already has its limit of ", limit_,
           " watches");
    }
    watchers_.insert(&watcher);
  }
  void remove(Watcher& watcher) { watchers_.erase(&watcher); }

  void publish(const v1::Job& job) const {
    for (Watcher* watcher : watchers_) watcher->offer(job);
  }

  void publish_abandoned(const v1::Job& job) const {
    for (Watcher* watcher : watchers_) watcher->offer_abandoned(job);
  }

  [[nodiscard]] bool empty() const { return watchers_.empty(); }

  void close_all(const absl::Status& status) {
    for (Watcher* watcher : std::exchange(watchers_, {})) watcher->close(status);
  }

 private:
  std::size_t limit_;
  std::set<Watcher*> watchers_;
};

}  // namespace farside::services
