#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "gateway/call.hpp"
#include "rpc/authenticator.hpp"

// The gRPC services of a gateway. `parts` and `authenticator` must outlive them.
namespace farside::services {

std::unique_ptr<grpc::Service> make_gateway_service(GatewayParts& parts,
                                                    Authenticator& authenticator);

/// The calls of `AdminService` that list and explain jobs, so that a client needs one address.
std::unique_ptr<grpc::Service> make_admin_relay(GatewayParts& parts, Authenticator& authenticator);

/// Does what every call does around `work`: its token, the limit on calls and the log.
grpc::Status run_call(GatewayParts& parts, Authenticator& authenticator,
                      grpc::ServerContext& context,
                      detail::FunctionRef<void(GatewayCall&, const Grant&)> work);

}  // namespace farside::services
