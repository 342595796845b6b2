#include "rpc/server_certificates.hpp"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>

#include <map>
#include <mutex>
#include <vector>

#include "auth/token_authority.hpp"
#include "common/names.hpp"

namespace farside::services {

struct ServerCertificates::State {
  const Tls tls;
  std::mutex mutex;
  /// Counts the calls of `set_tokens`.
  int version = 0;
  KeyAndCertificate fallback{tls.key, tls.certificate};
  std::map<std::string, KeyAndCertificate, std::less<>> by_name;
};

/// Only gRPC's C interface can both choose a certificate by name and take new ones. The server
/// keeps a pointer to this, so its owner must keep it for as long.
class ServerCertificates::Credentials final : public grpc::ServerCredentials {
 public:
  explicit Credentials(std::shared_ptr<State> state) : state_(std::move(state)) {}

 private:
  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {
    std::terminate();
  }

  int AddPortToServer(const std::string& address, grpc_server* server) override {
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            state_->tls.verify_clients ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                                       : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
            fetch, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  /// Called before each handshake.
  static grpc_ssl_certificate_config_reload_status fetch(
      void* credentials, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<Credentials*>(credentials);
    State& state = *self.state_;
    const std::lock_guard lock(state.mutex);
    if (std::exchange(self.version_, state.version) == state.version) {
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    }
    // gRPC shows the first to a client whose name none of them has.
    std::vector<grpc_ssl_pem_key_cert_pair> pairs{
        {state.fallback.key.c_str(), state.fallback.certificate.c_str()}};
    for (const auto& [name, pair] : state.by_name) {
      pairs.push_back({pair.key.c_str(), pair.certificate.c_str()});
    }
    // gRPC insists on an authority for clients even where it asks them for no certificate.
    *config = grpc_ssl_server_certificate_config_create(
        (state.tls.verify_clients ? state.tls.authority : state.fallback.certificate).c_str(),
        pairs.data(), pairs.size());
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  std::shared_ptr<State> state_;
  int version_ = 0;
};

ServerCertificates::ServerCertificates(const Tls& tls) : state_(new State{.tls = tls}) {}

void ServerCertificates::set_tokens(const Tokens& tokens) const {
  decltype(State::by_name) by_name;
  for (const std::string& token : tokens.secrets()) {
    const TokenAuthority authority(token);
    by_name[authority.server_name()] = authority.issue();
  }
  const std::lock_guard lock(state_->mutex);
  if (state_->fallback.key.empty()) {
    state_->fallback = TokenAuthority(random_hex(kLongTokenBytes)).issue();
  }
  state_->by_name = std::move(by_name);
  ++state_->version;
}

bool ServerCertificates::has_name(std::string_view server_name) const {
  const std::lock_guard lock(state_->mutex);
  return state_->by_name.contains(server_name);
}

std::shared_ptr<grpc::ServerCredentials> ServerCertificates::credentials() const {
  return std::make_shared<Credentials>(state_);
}

}  // namespace farside::services
