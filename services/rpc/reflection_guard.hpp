#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <functional>
#include <memory>
#include <vector>

namespace farside::services {

using Interceptors =
    std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>>;
using CallCheck = std::function<grpc::Status(const grpc::ServerContextBase&)>;

/// Applies `check` to gRPC's own reflection service, whose handler we cannot change.
Interceptors::value_type guard_reflection(CallCheck check);

}  // namespace farside::services
