#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "control/core.hpp"
#include "rpc/authenticator.hpp"

// The gRPC services of the control service. `core` and `authenticator` must outlive them.
namespace farside::services {

std::unique_ptr<grpc::Service> make_bootstrap_service(Core& core, Authenticator& authenticator);
std::unique_ptr<grpc::Service> make_admin_service(Core& core, Authenticator& authenticator);

}  // namespace farside::services
