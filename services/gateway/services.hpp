#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "common/rpc/gate.hpp"
#include "gateway/call.hpp"

// The gRPC faces of a gateway. `parts` and `gate` must outlive them.
namespace farside::services {

std::unique_ptr<grpc::Service> make_gateway_service(GatewayParts& parts, Gate& gate);

/// The calls of `AdminService` that list and explain jobs, so that a client needs one address.
std::unique_ptr<grpc::Service> make_admin_relay(GatewayParts& parts, Gate& gate);

/// Does what every call does around `work`: its token, the limit on calls and the log.
grpc::Status run_call(GatewayParts& parts, Gate& gate, grpc::ServerContext& context,
                      detail::FunctionRef<void(GatewayCall&, const Grant&)> work);

}  // namespace farside::services
