#pragma once

#include <absl/status/statusor.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <shared_mutex>

#include "common/tokens.hpp"

namespace farside::services {

inline grpc::Status to_grpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

/// Checks the token of each call. Thread-safe.
class Gate {
 public:
  explicit Gate(Tokens tokens) : tokens_(std::move(tokens)) {}

  /// What the caller may do, or the status with which to end the call.
  absl::StatusOr<Grant> check(const grpc::ServerContextBase& context);

  void replace(Tokens tokens);

  /// Applies `check` to gRPC's own reflection service, whose handler we cannot change.
  std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> reflection_guard();

  [[nodiscard]] std::uint64_t denied() const { return denied_; }

 private:
  std::shared_mutex mutex_;
  Tokens tokens_;
  std::atomic<std::uint64_t> denied_{0};
};

}  // namespace farside::services
