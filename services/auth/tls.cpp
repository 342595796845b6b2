#include "auth/tls.hpp"

#include <openssl/pem.h>

#include <memory>

#include "base/failure.hpp"
#include "common/files.hpp"
#include "common/names.hpp"

namespace farside::services {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using PrivateKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

Bio reader_of(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
}

Certificate parse_certificate(const std::string& pem) {
  return {PEM_read_bio_X509(reader_of(pem).get(), nullptr, nullptr, nullptr), X509_free};
}

std::string read_certificates(const std::string& path, std::string_view kind) {
  const std::string what = concat("the ", kind, ' ', quote(path));
  std::string pem = read_small_file(path, what);
  if (!parse_certificate(pem)) fail(ErrorCode::kInvalidArgument, what, " holds no PEM certificate");
  return pem;
}

}  // namespace

Tls Tls::load(const TlsOptions& options) {
  if (options.certificate.has_value() != options.key.has_value()) {
    fail(ErrorCode::kInvalidArgument, "--tls-cert and --tls-key go together");
  }
  if (options.verify_clients && !options.authority) {
    fail(ErrorCode::kInvalidArgument, "--tls-clients verify needs --tls-ca, to verify them with");
  }
  if (options.verify_clients && !options.certificate) {
    fail(ErrorCode::kInvalidArgument, "--tls-clients verify needs --tls-cert and --tls-key");
  }
  Tls tls{.server_name = options.server_name.value_or(""),
          .verify_clients = options.verify_clients};
  if (options.authority) tls.authority = read_certificates(*options.authority, "TLS authority");
  if (!options.certificate || !options.key) return tls;

  tls.certificate = read_certificates(*options.certificate, "TLS certificate");
  const std::string what = concat("the TLS key ", quote(*options.key));
  tls.key = read_small_file(*options.key, what);
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  const PrivateKey key(
      PEM_read_bio_PrivateKey(reader_of(tls.key).get(), nullptr, no_passphrase, nullptr),
      EVP_PKEY_free);
  if (!key) fail(ErrorCode::kInvalidArgument, what, " holds no PEM key without a passphrase");
  if (X509_check_private_key(parse_certificate(tls.certificate).get(), key.get()) != 1) {
    fail(ErrorCode::kInvalidArgument, what, " does not belong to ", quote(*options.certificate));
  }
  return tls;
}

Tls Tls::trusting_token() const {
  Tls result = *this;
  result.ignores_authority = true;
  return result;
}

}  // namespace farside::services
