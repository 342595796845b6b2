// OCB and not GCM: libgcrypt runs it with VAES on AVX2, three times as fast as any AES-GCM in
// Debian 12 on a CPU without AVX-512.

#include <gcrypt.h>
#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/kdf.h>

#include "base/failure.hpp"
#include "crypto/primitives.hpp"

namespace farside::crypto {
namespace {

/// HKDF-Expand-Label of RFC 8446, 7.1, with an empty context.
template <std::size_t Count>
std::array<std::byte, Count> expand_label(Secret secret, std::string label) {
  static EVP_KDF* const kdf = EVP_KDF_fetch(nullptr, OSSL_KDF_NAME_TLS1_3_KDF, nullptr);
  const std::unique_ptr<EVP_KDF_CTX, decltype(&EVP_KDF_CTX_free)> context(EVP_KDF_CTX_new(kdf),
                                                                          EVP_KDF_CTX_free);
  int mode = EVP_KDF_HKDF_MODE_EXPAND_ONLY;
  std::string digest = "SHA256";
  std::string prefix = "tls13 ";
  const std::array parameters{
      OSSL_PARAM_construct_int(OSSL_KDF_PARAM_MODE, &mode),
      OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, digest.data(), 0),
      OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, secret.data(), secret.size()),
      OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_PREFIX, prefix.data(), prefix.size()),
      OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_LABEL, label.data(), label.size()),
      OSSL_PARAM_construct_end()};
  std::array<std::byte, Count> result{};
  const bool derived =
      context && EVP_KDF_derive(context.get(), reinterpret_cast<unsigned char*>(result.data()),
                                Count, parameters.data()) == 1;
  OPENSSL_cleanse(secret.data(), secret.size());
  if (!derived) fail(ErrorCode::kSystem, "OpenSSL cannot derive a key");
  return result;
}

void check_gcrypt(gcry_error_t error) {
  if (error != 0) [[unlikely]]
    fail(ErrorCode::kSystem, "libgcrypt cannot run AES-OCB: ", gcry_strerror(error));
}

class Ocb final : public Aead {
 public:
  explicit Ocb(const Secret& secret) : secret_(secret), iv_(expand_label<12>(secret, "iv")) {
    gcry_cipher_hd_t handle = nullptr;
    check_gcrypt(gcry_cipher_open(&handle, GCRY_CIPHER_AES128, GCRY_CIPHER_MODE_OCB, 0));
    cipher_.reset(handle);
    auto key = expand_label<16>(secret, "key");
    check_gcrypt(gcry_cipher_setkey(handle, key.data(), key.size()));
    OPENSSL_cleanse(key.data(), key.size());
  }
  ~Ocb() override { OPENSSL_cleanse(secret_.data(), secret_.size()); }

  void seal(std::uint64_t counter, Bytes associated, Bytes own, Bytes borrowed,
            std::byte* to) override {
    begin(counter, associated);
    const auto encrypt = [&](Bytes plain, bool last) {
      if (last) check_gcrypt(gcry_cipher_final(cipher_.get()));
      check_gcrypt(
          gcry_cipher_encrypt(cipher_.get(), to, plain.size(), plain.data(), plain.size()));
      to += plain.size();
    };
    if (borrowed.empty()) encrypt(own, true);
    // OCB reads its input twice, so it gets copies, of a size that stays in the nearest cache.
    alignas(64) std::array<std::byte, 16 * 1024> piece;
    while (!borrowed.empty()) {
      std::size_t filled = 0;
      for (Bytes* part : {&own, &borrowed}) {
        const Bytes taken = part->first(std::min(part->size(), piece.size() - filled));
        copy_bytes(piece.data() + filled, taken);
        filled += taken.size();
        *part = part->subspan(taken.size());
      }
      encrypt({piece.data(), filled}, borrowed.empty());
    }
    check_gcrypt(gcry_cipher_gettag(cipher_.get(), to, kTagBytes));
  }

  bool open(std::uint64_t counter, Bytes associated, Bytes sealed, std::byte* to) override {
    if (sealed.size() < kTagBytes) return false;
    const std::size_t bytes = sealed.size() - kTagBytes;
    begin(counter, associated);
    return gcry_cipher_final(cipher_.get()) == 0 &&
           gcry_cipher_decrypt(cipher_.get(), to, bytes, sealed.data(), bytes) == 0 &&
           gcry_cipher_checktag(cipher_.get(), &sealed[bytes], kTagBytes) == 0;
  }

  [[nodiscard]] std::unique_ptr<Aead> updated() const override {
    return make_ocb(expand_label<sizeof(Secret)>(secret_, "traffic upd"));
  }

 private:
  void begin(std::uint64_t counter, Bytes associated) {
    auto nonce = iv_;
    copy_bytes(&nonce[4], bytes_of(load<std::uint64_t>(&iv_[4]) ^ __builtin_bswap64(counter)));
    check_gcrypt(gcry_cipher_setiv(cipher_.get(), nonce.data(), nonce.size()));
    check_gcrypt(gcry_cipher_authenticate(cipher_.get(), associated.data(), associated.size()));
  }

  Secret secret_;
  std::array<std::byte, 12> iv_;
  std::unique_ptr<gcry_cipher_handle, decltype(&gcry_cipher_close)> cipher_{nullptr,
                                                                            gcry_cipher_close};
};

}  // namespace

std::unique_ptr<Aead> make_ocb(const Secret& traffic_secret) {
  return std::make_unique<Ocb>(traffic_secret);
}

}  // namespace farside::crypto
