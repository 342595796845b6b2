#pragma once

#include "crypto/crypto.hpp"

// What library.cpp puts together.
namespace farside::crypto {

std::unique_ptr<Handshake> make_tls_client(std::string identity, const Secret& secret);
std::unique_ptr<Handshake> make_tls_server(CryptoLibrary::FindSecret find);
std::unique_ptr<Aead> make_ocb(const Secret& traffic_secret);

}  // namespace farside::crypto
