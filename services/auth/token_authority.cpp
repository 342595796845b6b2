#include "auth/token_authority.hpp"

#include <absl/strings/escaping.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/hmac.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "base/failure.hpp"

namespace farside::services {
namespace {

constexpr std::string_view kSalt = "farside token";
constexpr std::size_t kNameDigits = 32;
/// No resolver knows this domain, and no public authority signs for it.
constexpr std::string_view kNameSuffix = ".farside.invalid";

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const { Free(object); }
};
template <class T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;
using KeyPair = Owned<EVP_PKEY, EVP_PKEY_free>;

void check_openssl(bool succeeded) {
  if (!succeeded) fail(ErrorCode::kSystem, "OpenSSL cannot make a certificate from the token");
}

const unsigned char* unsigned_data(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string hmac(std::string_view key, std::string_view text) {
  std::array<unsigned char, 32> digest{};
  check_openssl(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), unsigned_data(text),
                     text.size(), digest.data(), nullptr) != nullptr);
  return {digest.begin(), digest.end()};
}

std::string stretch(std::string_view token) {
  if (token.size() >= kLongTokenBytes) return hmac(kSalt, token);
  static std::mutex mutex;
  static std::map<std::string, std::string> stretched;
  const std::lock_guard lock(mutex);
  std::string& known = stretched[hmac(kSalt, token)];
  if (!known.empty()) return known;
  std::array<unsigned char, 32> secret{};
  check_openssl(EVP_PBE_scrypt(token.data(), token.size(), unsigned_data(kSalt), kSalt.size(),
                               1 << 15, 8, 1, 64 << 20, secret.data(), secret.size()) == 1);
  return known.assign(secret.begin(), secret.end());
}

/// The P-256 key with that private number.
KeyPair key_from(std::string_view number) {
  const Owned<BIGNUM, BN_clear_free> secret(
      BN_bin2bn(unsigned_data(number), static_cast<int>(number.size()), nullptr));
  const Owned<EC_GROUP, EC_GROUP_free> curve(EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1));
  const Owned<EC_POINT, EC_POINT_free> point(EC_POINT_new(curve.get()));
  const Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> builder(OSSL_PARAM_BLD_new());
  std::array<unsigned char, 65> encoded{};
  check_openssl(secret && point && builder &&
                EC_POINT_mul(curve.get(), point.get(), secret.get(), nullptr, nullptr, nullptr) ==
                    1 &&
                EC_POINT_point2oct(curve.get(), point.get(), POINT_CONVERSION_UNCOMPRESSED,
                                   encoded.data(), encoded.size(), nullptr) == encoded.size());
  OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, "prime256v1", 0);
  OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_PRIV_KEY, secret.get());
  OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, encoded.data(),
                                   encoded.size());
  const Owned<OSSL_PARAM, OSSL_PARAM_free> parameters(OSSL_PARAM_BLD_to_param(builder.get()));
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(
      EVP_PKEY_CTX_new_from_name(nullptr, "EC", nullptr));
  EVP_PKEY* key = nullptr;
  check_openssl(EVP_PKEY_fromdata_init(context.get()) == 1 &&
                EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_KEYPAIR, parameters.get()) == 1);
  return KeyPair(key);
}

template <class Write>
std::string written_by(Write write) {
  const Owned<BIO, BIO_free> memory(BIO_new(BIO_s_mem()));
  check_openssl(memory && write(memory.get()) == 1);
  char* data = nullptr;
  const long length = BIO_get_mem_data(memory.get(), &data);
  return {data, static_cast<std::size_t>(length)};
}

struct Party {
  std::string name;
  EVP_PKEY* key;
};

/// It never expires: a token is withdrawn by taking it out of the service's file.
std::string sign(const Party& subject, const Party& issuer,
                 std::initializer_list<std::pair<int, std::string>> extensions) {
  const Owned<X509, X509_free> made(X509_new());
  X509* const certificate = made.get();
  const auto set_name = [](X509_NAME* field, const std::string& name) {
    return X509_NAME_add_entry_by_txt(field, "CN", MBSTRING_UTF8, unsigned_data(name), -1, -1, 0);
  };
  check_openssl(
      made && X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set(X509_get_serialNumber(certificate), &subject == &issuer ? 1 : 2) == 1 &&
      set_name(X509_get_subject_name(certificate), subject.name) == 1 &&
      set_name(X509_get_issuer_name(certificate), issuer.name) == 1 &&
      ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), "19700101000000Z") == 1 &&
      ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), "99991231235959Z") == 1 &&
      X509_set_pubkey(certificate, subject.key) == 1);
  for (const auto& [kind, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()));
    check_openssl(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
  }
  check_openssl(X509_sign(certificate, issuer.key, EVP_sha256()) != 0);
  return written_by([&](BIO* out) { return PEM_write_bio_X509(out, certificate); });
}

}  // namespace

std::string derive_from_token(std::string_view token, std::string_view purpose) {
  return hmac(stretch(token), purpose);
}

TokenAuthority::TokenAuthority(std::string_view token)
    : server_name_(concat(
          absl::BytesToHexString(derive_from_token(token, "server name")).substr(0, kNameDigits),
          kNameSuffix)),
      private_key_(derive_from_token(token, "authority")) {
  // Now it is below the order of the curve, and not 0.
  private_key_.front() &= 0x7f;
  private_key_.back() |= 1;
}

std::string TokenAuthority::certificate() const {
  const KeyPair key = key_from(private_key_);
  const Party authority{server_name_, key.get()};
  return sign(
      authority, authority,
      {{NID_basic_constraints, "critical,CA:TRUE"}, {NID_key_usage, "critical,keyCertSign"}});
}

KeyAndCertificate TokenAuthority::issue() const {
  const KeyPair key(EVP_EC_gen("P-256"));
  check_openssl(key != nullptr);
  return {written_by([&](BIO* out) {
            return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          }),
          sign({"farside", key.get()}, {server_name_, key_from(private_key_).get()},
               {{NID_subject_alt_name, "DNS:" + server_name_}, {NID_ext_key_usage, "serverAuth"}})};
}

std::string_view TokenAuthority::find_server_name(std::string_view hello) {
  const std::size_t suffix = hello.find(kNameSuffix, kNameDigits);
  if (suffix == std::string_view::npos) return {};
  return hello.substr(suffix - kNameDigits, kNameDigits + kNameSuffix.size());
}

}  // namespace farside::services
