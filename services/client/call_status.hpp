#pragma once

#include <grpcpp/support/status.h>

#include "auth/access.hpp"
#include "base/failure.hpp"
#include "common/names.hpp"
#include "rpc/endpoints.hpp"

namespace farside::services {

/// Throws the `Error` for a call to `service` that has failed.
inline void check_status(const grpc::Status& given, const char* service, const Access& access) {
  const grpc::Status status = explain_status(given, access);
  const std::string reason = plain_text(status.error_message());
  switch (status.error_code()) {
    case grpc::OK: return;
    case grpc::UNAVAILABLE:
    case grpc::DEADLINE_EXCEEDED:
      fail(ErrorCode::kUnreachable, "cannot reach ", service, " at ", access.address.text(), ": ",
           reason);
    case grpc::UNAUTHENTICATED:
    case grpc::PERMISSION_DENIED: fail(ErrorCode::kDenied, reason);
    case grpc::INVALID_ARGUMENT: fail(ErrorCode::kInvalidArgument, reason);
    case grpc::FAILED_PRECONDITION: fail(ErrorCode::kStaleHandle, reason);
    case grpc::UNIMPLEMENTED:
      fail(ErrorCode::kSystem, "what listens at ", access.address.text(), " is not ", service,
           ", or is too old for this; then upgrade it");
    default: fail(ErrorCode::kSystem, reason);
  }
}

}  // namespace farside::services
