#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <atomic>
#include <cstdint>
#include <memory>

#include "common/tokens.hpp"

namespace farside::services {

/// Checks the token of each call. Thread-safe.
class Gate {
 public:
  explicit Gate(Tokens tokens) : tokens_(std::move(tokens)) {}

  /// OK, or the status with which to end the call.
  grpc::Status check(const grpc::ServerContextBase& context);

  /// Applies `check` to gRPC's own reflection service, whose handler we cannot change.
  std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> reflection_guard();

  [[nodiscard]] std::uint64_t denied() const { return denied_; }

 private:
  Tokens tokens_;
  std::atomic<std::uint64_t> denied_{0};
};

}  // namespace farside::services
