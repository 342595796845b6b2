#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace farside::services {

/// A token with fewer characters is stretched with scrypt, since it may be guessed offline.
inline constexpr std::size_t kLongTokenBytes = 32;

/// HMAC-SHA256 of `purpose` under the stretched token. Thread-safe, and slow only the first time
/// for each token. The Python client's _authority.py does the same.
std::string derive_from_token(std::string_view token, std::string_view purpose);

/// In PEM.
struct KeyAndCertificate {
  std::string key;
  std::string certificate;
};

/// The certificate authority that every holder of a token can work out. A service that shows a
/// certificate from it has proved that it knows the token. Its calls throw `Error`.
class TokenAuthority {
 public:
  explicit TokenAuthority(std::string_view token);

  /// What a client asks for in its handshake, so that a service with many tokens knows which
  /// certificate to show.
  [[nodiscard]] const std::string& server_name() const { return server_name_; }
  /// The authority's own, in PEM.
  [[nodiscard]] std::string certificate() const;
  /// For `server_name()`, with a new key.
  [[nodiscard]] KeyAndCertificate issue() const;

  /// The server name in the bytes of a ClientHello, if it is one of this kind. Else empty.
  static std::string_view find_server_name(std::string_view hello);

 private:
  std::string server_name_;
  std::string private_key_;
};

}  // namespace farside::services
