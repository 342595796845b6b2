#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

// The handshake, which is OpenSSL's, and the cipher, which is libgcrypt's. docs/security.md has the
// way of the keys. Each object is for one thread at a time, and throws `Error` if a library fails.
namespace farside {

using Secret = std::array<std::byte, 32>;

/// AES-128-OCB (RFC 7253) for one direction, with the key and nonces that RFC 8446, 7.3 and 5.3,
/// derives from a traffic secret.
class Aead {
 public:
  static constexpr std::size_t kTagBytes = 16;

  virtual ~Aead() = default;

  /// Writes the ciphertext of `own` followed by `borrowed`, and its tag, to `to`. No `counter` may
  /// be used twice. Other threads may write to `borrowed` meanwhile.
  virtual void seal(std::uint64_t counter, Bytes associated, Bytes own, Bytes borrowed,
                    std::byte* to) = 0;
  /// The reverse; `to` may be `sealed` itself. If it is false, what has been written to `to` must
  /// not be used.
  [[nodiscard]] virtual bool open(std::uint64_t counter, Bytes associated, Bytes sealed,
                                  std::byte* to) = 0;
  /// That of the next traffic secret (RFC 8446, 7.2).
  [[nodiscard]] virtual std::unique_ptr<Aead> updated() const = 0;
};

/// One end of a TLS 1.3 handshake with an external pre-shared key and X25519.
class Handshake {
 public:
  virtual ~Handshake() = default;

  /// Takes the other end's next flight, and returns this end's, which may be empty. A client begins
  /// with no bytes. Throws `kDenied` unless the other end holds the same secret.
  virtual std::string advance(Bytes flight) = 0;
  [[nodiscard]] virtual bool done() const = 0;

  /// What the client has named its secret. A server has it after the first flight, which anybody
  /// may have replayed, so it is proved only once `done()`.
  [[nodiscard]] virtual const std::string& identity() const = 0;

  /// Once `done()`. One end's sending secret is the other's receiving one.
  [[nodiscard]] virtual Secret sending_secret() const = 0;
  [[nodiscard]] virtual Secret receiving_secret() const = 0;
};

class CryptoLibrary {
 public:
  using FindSecret = std::function<std::optional<Secret>(std::string_view identity)>;

  /// `identity` travels in the clear.
  [[nodiscard]] virtual std::unique_ptr<Handshake> client(std::string identity,
                                                          const Secret& secret) const = 0;
  /// It takes little memory until its first flight comes.
  [[nodiscard]] virtual std::unique_ptr<Handshake> server(FindSecret find) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Aead> aead(const Secret& traffic_secret) const = 0;

 protected:
  ~CryptoLibrary() = default;
};

/// Thread-safe. In libfarside the first call loads a module, so that a job on one host does not
/// wait for the libraries. Other programs link it.
const CryptoLibrary& crypto_library();

/// The module's entry point.
extern "C" [[gnu::visibility("default")]] const CryptoLibrary* farside_crypto_library();

}  // namespace farside
