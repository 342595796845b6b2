#pragma once

#include <grpcpp/support/server_interceptor.h>

#include <memory>

#include "metrics/metrics.hpp"

namespace prometheus {
class Registry;
}  // namespace prometheus

namespace farside::services {

/// Counts and times a server's calls of Farside's own methods. Thread-safe.
class CallMeter {
 public:
  CallMeter();
  ~CallMeter();

  /// For a server that this outlives.
  std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> interceptors();
  [[nodiscard]] Metrics metrics() const;

 private:
  std::unique_ptr<prometheus::Registry> registry_;
};

}  // namespace farside::services
