#pragma once

#include <absl/status/status.h>

#include <farside/error.hpp>

namespace farside::services {

/// The status with which a call ends that has met `error`.
inline absl::Status to_status(const Error& error) {
  switch (error.code()) {
    case ErrorCode::kAlreadyExists: return absl::AlreadyExistsError(error.what());
    case ErrorCode::kMismatch: return absl::FailedPreconditionError(error.what());
    case ErrorCode::kExhausted: return absl::ResourceExhaustedError(error.what());
    case ErrorCode::kStaleHandle: return absl::AbortedError(error.what());
    case ErrorCode::kDenied: return absl::PermissionDeniedError(error.what());
    case ErrorCode::kUnreachable: return absl::UnavailableError(error.what());
    default: return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace farside::services
