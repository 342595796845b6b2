#pragma once

#include <grpcpp/support/server_callback.h>

#include "control/core.hpp"
#include "rpc/authenticator.hpp"

// The calls of `AdminService` that answer with a stream. gRPC owns each reactor until its OnDone.
namespace farside::services {

grpc::ServerWriteReactor<v1::WatchJobsResponse>* start_watch(Core& core,
                                                             Authenticator& authenticator,
                                                             const grpc::ServerContextBase& context,
                                                             const v1::WatchJobsRequest& request);

/// `writer` is null for a service that keeps no history.
grpc::ServerWriteReactor<v1::BackUpHistoryResponse>* start_backup(
    const HistoryWriter* writer, Authenticator& authenticator,
    const grpc::ServerContextBase& context);

}  // namespace farside::services
