#pragma once

#include <string>

#include "auth/tls.hpp"
#include "common/address.hpp"

namespace farside::services {

/// All that it takes to call a service.
struct Access {
  Address address;
  /// The value of the `authorization` metadata.
  std::string authorization;
  Tls tls;
};

}  // namespace farside::services
