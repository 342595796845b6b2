#pragma once

#include <grpcpp/support/server_interceptor.h>

#include <memory>

#include "rpc/authenticator.hpp"

namespace farside::services {

/// Audits each call that ends for its token, a right, a limit or a name that is taken, and counts
/// those that lack a right. `authenticator` must outlive the server.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> audit_refusals(
    Authenticator& authenticator);

}  // namespace farside::services
