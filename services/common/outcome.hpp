#pragma once

#include <farside/error.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "farside/v1/job.pb.h"

namespace farside::services {

v1::Outcome make_outcome(v1::Cause cause, std::string_view message, int exit_code = 1,
                         int rank = Error::kNoRank);

/// What `join()` throws when a job ends for `cause` before it has started. Empty for the causes
/// that are another rank's doing, on which a rank just leaves.
std::optional<ErrorCode> refusal_code(v1::Cause cause);

/// What a rank brings to `join()` that must be equal on all of them.
struct Terms {
  /// Whose they are, such as `rank 2 (node7, pid 4411)`.
  std::string holder;
  int size = 0;
  std::string library_version;
  std::string settings;
  bool survives = false;
};

/// Throws `Error` with `kMismatch` that names the difference, if there is one.
void check_agreement(const Terms& first, const Terms& second);

/// The failure that stands for an error with which a rank was refused.
v1::Outcome refusal_outcome(const Error& error);

}  // namespace farside::services
