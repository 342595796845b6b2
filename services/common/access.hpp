#pragma once

#include <string>

#include "common/address.hpp"
#include "common/tls.hpp"

namespace farside::services {

/// All that it takes to call a service.
struct Access {
  Address address;
  /// The value of the `authorization` metadata.
  std::string authorization;
  Tls tls;
};

}  // namespace farside::services
