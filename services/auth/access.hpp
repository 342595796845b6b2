#pragma once

#include <string>

#include "auth/tls.hpp"
#include "auth/token_authority.hpp"
#include "common/address.hpp"

namespace farside::services {

/// All that it takes to call a service.
struct Access {
  Address address;
  /// The value of the `authorization` metadata.
  std::string authorization;
  Tls tls;

  [[nodiscard]] std::string token() const {
    return authorization.substr(authorization.find(' ') + 1);
  }

  /// `tls`, with the token's authority filled in if that is the one to trust.
  [[nodiscard]] Tls resolved_tls() const {
    if (!tls.trusts_token()) return tls;
    const TokenAuthority authority(token());
    return {tls.certificate, tls.key, authority.certificate(), authority.server_name()};
  }
};

}  // namespace farside::services
