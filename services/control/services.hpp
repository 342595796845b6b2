#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "common/rpc/gate.hpp"
#include "control/core.hpp"

// The gRPC faces of the control service. `core` and `gate` must outlive them.
namespace farside::services {

std::unique_ptr<grpc::Service> make_bootstrap_service(Core& core, Gate& gate);
std::unique_ptr<grpc::Service> make_admin_service(Core& core, Gate& gate);

}  // namespace farside::services
