#pragma once

#include <grpcpp/server_context.h>

#include <map>
#include <mutex>

#include "common/time.hpp"
#include "gateway/status_error.hpp"
#include "rpc/authenticator.hpp"

namespace farside::services {

/// The calls in progress whose token has been removed or narrowed. Each ends by itself before its
/// next piece, with a status that says why, unless it is waiting for its client. Thread-safe.
class RevokedCalls {
 public:
  /// Follows one call's token. `grant` is what that could do when the call began.
  class Watch {
   public:
    Watch(RevokedCalls& calls, Authenticator& authenticator, grpc::ServerContext& context,
          const Grant& grant)
        : calls_(calls), context_(context) {
      token_.emplace(authenticator, context, [this, &grant](const absl::StatusOr<Grant>& now) {
        if (now.ok() && (grant.scopes & ~now->scopes).none() &&
            (now->jobs.empty() || now->jobs == grant.jobs)) {
          return;
        }
        const std::lock_guard lock(calls_.mutex_);
        calls_.since_.try_emplace(&context_, Clock::now());
        revoked_ = true;
      });
    }
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() {
      token_.reset();
      if (!revoked_) return;
      const std::lock_guard lock(calls_.mutex_);
      calls_.since_.erase(&context_);
    }

    [[nodiscard]] const std::atomic<bool>& revoked() const { return revoked_; }

   private:
    RevokedCalls& calls_;
    grpc::ServerContext& context_;
    std::atomic<bool> revoked_ = false;
    std::optional<TokenWatch> token_;
  };

  /// Cancels those that have had two seconds to end.
  void cancel_overdue() {
    const std::lock_guard lock(mutex_);
    for (const auto& [context, since] : since_) {
      if (since + std::chrono::seconds(2) < Clock::now()) context->TryCancel();
    }
  }

 private:
  std::mutex mutex_;
  std::map<grpc::ServerContext*, TimePoint> since_;
};

}  // namespace farside::services
