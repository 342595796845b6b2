#pragma once

#include <optional>
#include <string>

#include "auth/tls.hpp"

namespace farside::services {

/// With what a process proves who it is, and checks who others are.
struct Credentials {
  std::optional<std::string> token_file;
  TlsOptions tls;
};

}  // namespace farside::services
