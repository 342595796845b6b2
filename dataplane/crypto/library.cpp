#include <gcrypt.h>
#include <openssl/ssl.h>

#include "crypto/primitives.hpp"

namespace farside {
namespace {

class Library final : public CryptoLibrary {
 public:
  Library() {
    gcry_check_version(nullptr);
    // Farside's threads may still be in a handshake while exit handlers run.
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  }

  [[nodiscard]] std::unique_ptr<Handshake> client(std::string identity,
                                                  const Secret& secret) const override {
    return crypto::make_tls_client(std::move(identity), secret);
  }
  [[nodiscard]] std::unique_ptr<Handshake> server(FindSecret find) const override {
    return crypto::make_tls_server(std::move(find));
  }
  [[nodiscard]] std::unique_ptr<Aead> aead(const Secret& traffic_secret) const override {
    return crypto::make_ocb(traffic_secret);
  }
};

}  // namespace

const CryptoLibrary& crypto_library() {
  static const Library library;
  return library;
}

const CryptoLibrary* farside_crypto_library() { return &crypto_library(); }

}  // namespace farside
