#pragma once

#include <grpcpp/security/server_credentials.h>

#include <memory>
#include <string_view>

#include "auth/tls.hpp"
#include "auth/tokens.hpp"

namespace farside::services {

/// What a listener shows: a certificate for each token that it accepts, to a client that asks for
/// that token's server name, and to all others the site's own or one that nobody trusts.
/// Thread-safe.
class ServerCertificates {
 public:
  explicit ServerCertificates(const Tls& tls);

  /// For the handshakes from now on. Throws `Error`.
  void set_tokens(const Tokens& tokens) const;
  [[nodiscard]] bool has_name(std::string_view server_name) const;

  /// For one server. Call `set_tokens` first.
  [[nodiscard]] std::shared_ptr<grpc::ServerCredentials> credentials() const;

 private:
  struct State;
  class Credentials;
  std::shared_ptr<State> state_;
};

}  // namespace farside::services
