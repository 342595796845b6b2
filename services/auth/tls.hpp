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

/// A process's TLS material in PEM, for its listeners and its calls alike.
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

  /// Reads the files and checks that they fit together. Throws `Error`.
  static Tls load(const TlsOptions& options);

  [[nodiscard]] bool enabled() const { return !certificate.empty() || !authority.empty(); }

  /// These settings with a new certificate that has signed itself, for a listener whose callers
  /// are handed that certificate.
  [[nodiscard]] Tls self_signed() const;

  /// These settings for calls to the one server that shows `server_certificate`.
  [[nodiscard]] Tls pinned_to(const std::string& server_certificate) const;
};

}  // namespace farside::services
