#pragma once

#include <optional>
#include <string>

namespace farside::services {

struct TlsOptions {
  /// Paths of PEM files.
  std::optional<std::string> certificate;
  std::optional<std::string> key;
  std::optional<std::string> authority;
  std::optional<std::string> server_name;
  bool verify_clients = false;
};

/// A site's own TLS material in PEM, for a process's listeners and its calls alike. Without any,
/// certificates come from tokens.
struct Tls {
  /// What it shows: as a server always, and as a client when asked.
  std::string certificate;
  std::string key;
  /// Who must have signed the other end's certificate. For a client, the system's if empty.
  std::string authority;
  /// The name that a server's certificate must have, if not the one that is dialled.
  std::string server_name;
  /// Whether listeners demand a certificate of their callers.
  bool verify_clients = false;
  bool ignores_authority = false;

  /// Reads the files and checks that they fit together. Throws `Error`.
  static Tls load(const TlsOptions& options);

  /// Whether a client trusts only the `TokenAuthority` of its token.
  [[nodiscard]] bool trusts_token() const {
    return ignores_authority || (certificate.empty() && authority.empty());
  }
  /// These settings with `trusts_token()`, for a server that has no name in a site's certificate.
  [[nodiscard]] Tls trusting_token() const;
};

}  // namespace farside::services
