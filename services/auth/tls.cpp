#include "auth/tls.hpp"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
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

template <class Write>
std::string written_by(Write write) {
  const Bio memory(BIO_new(BIO_s_mem()), BIO_free);
  write(memory.get());
  char* data = nullptr;
  const long length = BIO_get_mem_data(memory.get(), &data);
  return {data, static_cast<std::size_t>(length)};
}

std::string read_certificates(const std::string& path, std::string_view kind) {
  const std::string what = concat("the ", kind, ' ', quote(path));
  std::string pem = read_small_file(path, what);
  if (!parse_certificate(pem)) fail(ErrorCode::kInvalidArgument, what, " holds no PEM certificate");
  return pem;
}

/// A name for which the certificate is valid.
std::string name_in(const X509& certificate) {
  const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  std::array<char, 256> text{};
  for (int index = 0; index < sk_GENERAL_NAME_num(names.get()); ++index) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), index);
    if (name->type == GEN_DNS) {
      std::string host(name->d.dNSName->data, name->d.dNSName->data + name->d.dNSName->length);
      return host.starts_with('*') ? host.replace(0, 1, "any") : host;
    }
    if (name->type == GEN_IPADD && name->d.ip->length == sizeof(in_addr)) {
      return inet_ntop(AF_INET, name->d.ip->data, text.data(), text.size());
    }
  }
  X509_NAME_get_text_by_NID(X509_get_subject_name(&certificate), NID_commonName, text.data(),
                            text.size());
  return text.data();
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

Tls Tls::self_signed() const {
  constexpr long kDay = 24L * 60 * 60;
  const PrivateKey pair(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Certificate made(X509_new(), X509_free);
  X509_NAME* subject = X509_get_subject_name(made.get());
  X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("farside-agent"), -1, -1, 0);
  X509_set_issuer_name(made.get(), subject);
  ASN1_INTEGER_set(X509_get_serialNumber(made.get()), 1);
  // Hosts' clocks may differ.
  X509_gmtime_adj(X509_getm_notBefore(made.get()), -kDay);
  X509_gmtime_adj(X509_getm_notAfter(made.get()), 3650 * kDay);
  if (!pair || X509_set_pubkey(made.get(), pair.get()) != 1 ||
      X509_sign(made.get(), pair.get(), EVP_sha256()) == 0) {
    fail(ErrorCode::kSystem, "OpenSSL cannot make a certificate for the agent");
  }
  Tls result = *this;
  result.certificate = written_by([&](BIO* out) { PEM_write_bio_X509(out, made.get()); });
  result.key = written_by([&](BIO* out) {
    PEM_write_bio_PrivateKey(out, pair.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  return result;
}

Tls Tls::pinned_to(const std::string& server_certificate) const {
  const Certificate parsed = parse_certificate(server_certificate);
  if (!parsed) fail(ErrorCode::kInvalidArgument, "the server's certificate is not in PEM");
  Tls result = *this;
  // One that has not signed itself is verified up to the authority that has.
  const bool own_root = X509_self_signed(parsed.get(), 0) == 1;
  if (own_root) result.authority = server_certificate;
  result.server_name = name_in(*parsed);
  return result;
}

}  // namespace farside::services
