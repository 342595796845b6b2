#pragma once

#include <absl/status/status.h>

#include <stdexcept>

#include "base/text.hpp"

namespace farside::services {

/// Ends a gateway's call with a status.
class StatusError : public std::runtime_error {
 public:
  StatusError(absl::StatusCode code, const std::string& message)
      : std::runtime_error(message), code_(code) {}

  [[nodiscard]] absl::StatusCode code() const noexcept { return code_; }

 private:
  absl::StatusCode code_;
};

template <class... Parts>
[[noreturn]] void refuse(absl::StatusCode code, const Parts&... parts) {
  throw StatusError(code, concat(parts...));
}

template <class... Parts>
[[noreturn]] void refuse_argument(const Parts&... parts) {
  refuse(absl::StatusCode::kInvalidArgument, parts...);
}

}  // namespace farside::services
