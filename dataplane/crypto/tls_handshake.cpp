#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/failure.hpp"
#include "crypto/primitives.hpp"

namespace farside::crypto {
namespace {

/// TLS_AES_128_GCM_SHA256. It protects the handshake's own messages, and gives the hash.
constexpr std::array<unsigned char, 2> kCipherSuite{0x13, 0x01};

class TlsHandshake final : public Handshake {
 public:
  TlsHandshake(bool is_client, std::string identity, CryptoLibrary::FindSecret find)
      : is_client_(is_client), identity_(std::move(identity)), find_(std::move(find)) {}

  std::string advance(Bytes flight) override {
    if (!ssl_) begin();
    // The queue is the thread's, and the application may use OpenSSL too.
    ERR_clear_error();
    BIO_write(SSL_get_rbio(ssl_.get()), flight.data(), static_cast<int>(flight.size()));
    const int result = SSL_do_handshake(ssl_.get());
    BIO* output = SSL_get_wbio(ssl_.get());
    std::string answer(BIO_ctrl_pending(output), '\0');
    BIO_read(output, answer.data(), static_cast<int>(answer.size()));
    // A server that passes over the key and shows a certificate has reused no session. A flight
    // that needs no answer and ends nothing is only part of one, and could be sent without end.
    done_ = result == 1 && SSL_session_reused(ssl_.get()) == 1;
    const bool goes_on = result != 1 && SSL_want_read(ssl_.get()) && ERR_peek_error() == 0 &&
                         !answer.empty() && ++flights_ == 1;
    ERR_clear_error();
    if (!done_ && !goes_on) fail(ErrorCode::kDenied, "it does not hold the job's key");
    return answer;
  }

  [[nodiscard]] bool done() const override { return done_; }
  [[nodiscard]] const std::string& identity() const override { return identity_; }
  [[nodiscard]] Secret sending_secret() const override { return secret_of(is_client_); }
  [[nodiscard]] Secret receiving_secret() const override { return secret_of(!is_client_); }

 private:
  static SSL_CTX* make_context() {
    SSL_CTX* context = SSL_CTX_new(TLS_method());
    if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
        SSL_CTX_set_max_proto_version(context, TLS1_3_VERSION) != 1 ||
        SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1 ||
        SSL_CTX_set1_groups_list(context, "X25519") != 1) {
      fail(ErrorCode::kSystem, "OpenSSL has no TLS 1.3 with X25519 and AES-128-GCM");
    }
    SSL_CTX_clear_options(context, SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(context, offer_key);
    SSL_CTX_set_psk_find_session_callback(context, find_key);
    return context;
  }

  void begin() {
    static SSL_CTX* const context = make_context();
    ssl_.reset(SSL_new(context));
    if (!ssl_) fail(ErrorCode::kExhausted, "OpenSSL has no memory for a handshake");
    SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_app_data(ssl_.get(), this);
    is_client_ ? SSL_set_connect_state(ssl_.get()) : SSL_set_accept_state(ssl_.get());
  }

  static TlsHandshake& owner_of(SSL* ssl) {
    return *static_cast<TlsHandshake*>(SSL_get_app_data(ssl));
  }

  /// The form in which OpenSSL takes the key of `identity_`. Null if there is none.
  [[nodiscard]] SSL_SESSION* make_session() const {
    const std::optional<Secret> secret = find_(identity_);
    SSL_SESSION* session = secret ? SSL_SESSION_new() : nullptr;
    if (session == nullptr) return nullptr;
    SSL_SESSION_set1_master_key(session, reinterpret_cast<const unsigned char*>(secret->data()),
                                secret->size());
    SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl_.get(), kCipherSuite.data()));
    SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION);
    return session;
  }

  static int offer_key(SSL* ssl, const EVP_MD* /*digest*/, const unsigned char** identity,
                       std::size_t* length, SSL_SESSION** session) {
    const TlsHandshake& self = owner_of(ssl);
    *identity = reinterpret_cast<const unsigned char*>(self.identity_.data());
    *length = self.identity_.size();
    return (*session = self.make_session()) != nullptr ? 1 : 0;
  }

  /// An unknown identity ends the handshake, so that `identity_` is always the one whose key is
  /// used.
  static int find_key(SSL* ssl, const unsigned char* identity, std::size_t length,
                      SSL_SESSION** session) {
    TlsHandshake& self = owner_of(ssl);
    self.identity_.assign(reinterpret_cast<const char*>(identity), length);
    return (*session = self.make_session()) != nullptr ? 1 : 0;
  }

  /// An exporter of RFC 8446, 7.5.
  [[nodiscard]] Secret secret_of(bool client) const {
    const std::string_view label =
        client ? "EXPERIMENTAL farside client" : "EXPERIMENTAL farside server";
    Secret secret{};
    if (!done_ ||
        SSL_export_keying_material(ssl_.get(), reinterpret_cast<unsigned char*>(secret.data()),
                                   secret.size(), label.data(), label.size(),
                                   reinterpret_cast<const unsigned char*>(identity_.data()),
                                   identity_.size(), 1) != 1) {
      fail(ErrorCode::kSystem, "OpenSSL cannot export a key");
    }
    return secret;
  }

  bool is_client_;
  std::string identity_;
  CryptoLibrary::FindSecret find_;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_{nullptr, SSL_free};
  int flights_ = 0;
  bool done_ = false;
};

}  // namespace

std::unique_ptr<Handshake> make_tls_client(std::string identity, const Secret& secret) {
  return std::make_unique<TlsHandshake>(true, std::move(identity),
                                        [secret](std::string_view) { return secret; });
}

std::unique_ptr<Handshake> make_tls_server(CryptoLibrary::FindSecret find) {
  return std::make_unique<TlsHandshake>(false, "", std::move(find));
}

}  // namespace farside::crypto
