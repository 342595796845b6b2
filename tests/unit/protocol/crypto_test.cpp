// The keys, against RFC 8448 and a second library.

#include <gtest/gtest.h>
#include <openssl/evp.h>

#include <set>

#include "base/failure.hpp"
#include "crypto/crypto.hpp"

namespace farside::test {
namespace {

using Octets = std::vector<unsigned char>;

Octets from_hex(const std::string& digits) {
  Octets octets;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    octets.push_back(std::stoi(digits.substr(at, 2), nullptr, 16));
  }
  return octets;
}

Bytes bytes_in(const auto& text) { return std::as_bytes(std::span(text)); }

/// The server's handshake traffic secret of RFC 8448, section 3.
const Secret kTrafficSecret = load<Secret>(
    from_hex("b67b7d690cc16c4e75e54213cb2d37b4e9c912bcded9105d42befd59d391ad38").data());

TEST(Cipher, HasTheKeyAndNoncesOfTls13AndIsOpenSslsOcb) {
  const Octets key = from_hex("3fce516009c21727d0f2e4e86ee403bc");
  const Octets header(24, 7);
  for (const int size : {0, 1, 16, 100, 100'000}) {
    Octets nonce = from_hex("5d313eb2671276ee13000b30");
    nonce[10] ^= 1;
    nonce[11] ^= 2;
    const Octets plain(size, 'x');
    Octets expected(size + Aead::kTagBytes);
    const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> peer(EVP_CIPHER_CTX_new(),
                                                                               EVP_CIPHER_CTX_free);
    int count = 0;
    EVP_EncryptInit(peer.get(), EVP_aes_128_ocb(), key.data(), nonce.data());
    EVP_EncryptUpdate(peer.get(), nullptr, &count, header.data(), static_cast<int>(header.size()));
    EVP_EncryptUpdate(peer.get(), expected.data(), &count, plain.data(), size);
    EVP_EncryptFinal(peer.get(), &expected[count], &count);
    EVP_CIPHER_CTX_ctrl(peer.get(), EVP_CTRL_AEAD_GET_TAG, Aead::kTagBytes, &expected[size]);

    Octets sealed(expected.size());
    crypto_library()
        .aead(kTrafficSecret)
        ->seal(0x0102, bytes_in(header), bytes_in(plain), {},
               reinterpret_cast<std::byte*>(sealed.data()));
    EXPECT_TRUE(sealed == expected) << size;
  }
}

TEST(Cipher, OpensNothingThatDiffersInABitACounterOrAKey) {
  const auto key = crypto_library().aead(kTrafficSecret);
  std::array<std::byte, 8 + 20 + Aead::kTagBytes> packet{};
  const std::span header = std::span(packet).first(8);
  const std::span sealed = std::span(packet).subspan(8);
  key->seal(5, header, sealed.first(7), sealed.subspan(7, 13), sealed.data());
  std::array<std::byte, 20> plain{};
  for (std::size_t bit = 0; bit < 8 * packet.size(); ++bit) {
    packet[bit / 8] ^= std::byte{1} << bit % 8;
    EXPECT_FALSE(key->open(5, header, sealed, plain.data())) << bit;
    packet[bit / 8] ^= std::byte{1} << bit % 8;
  }
  EXPECT_FALSE(key->open(4, header, sealed, plain.data()));
  EXPECT_FALSE(key->updated()->open(5, header, sealed, plain.data()));
  EXPECT_TRUE(key->open(5, header, sealed, plain.data()));
}

struct Ends {
  std::unique_ptr<Handshake> client;
  std::unique_ptr<Handshake> server;

  explicit Ends(const Secret& servers)
      : client(crypto_library().client("one", kTrafficSecret)),
        server(crypto_library().server([servers](std::string_view) { return servers; })) {}

  /// `change(number, flight)` is the network.
  void shake(const std::function<void(int, std::string&)>& change = [](int, std::string&) {
  }) const {
    std::string flight = client->advance({});
    for (int number = 0; number < 3; ++number) {
      change(number, flight);
      flight = (number == 1 ? client : server)->advance(bytes_in(flight));
    }
  }
};

TEST(Handshakes, GiveEachDirectionOfEachLinkASecretOfItsOwn) {
  std::set<Secret> seen{kTrafficSecret};
  for (int turn = 0; turn < 3; ++turn) {
    const Ends ends(kTrafficSecret);
    ends.shake();
    ASSERT_TRUE(ends.client->done() && ends.server->done());
    EXPECT_EQ(ends.server->identity(), "one");
    EXPECT_EQ(ends.client->sending_secret(), ends.server->receiving_secret());
    EXPECT_EQ(ends.server->sending_secret(), ends.client->receiving_secret());
    EXPECT_TRUE(seen.insert(ends.client->sending_secret()).second);
    EXPECT_TRUE(seen.insert(ends.server->sending_secret()).second);
  }
}

TEST(Handshakes, AreTls13WithAFreshKeyExchangeOnly) {
  const std::string hello = crypto_library().client("one", kTrafficSecret)->advance({});
  const auto has_extension = [&](const char* digits) {
    const Octets wanted = from_hex(digits);
    return hello.find(std::string(wanted.begin(), wanted.end())) != std::string::npos;
  };
  EXPECT_TRUE(has_extension("002b0003020304")) << "supported_versions: 1.3";
  EXPECT_TRUE(has_extension("002d00020101")) << "psk_key_exchange_modes: psk_dhe_ke";
  EXPECT_TRUE(has_extension("003300260024001d0020")) << "key_share: x25519";
}

TEST(Handshakes, FailWithAnotherSecretOrAChangedFlight) {
  EXPECT_THROW(Ends({}).shake(), Error);
  // The first five bytes of a flight are a record's header, whose version TLS ignores.
  for (int changed = 0; changed < 3; ++changed) {
    for (std::size_t place = 0; place < 400; place += 13) {
      EXPECT_THROW(Ends(kTrafficSecret).shake([&](int number, std::string& flight) {
        if (number == changed) flight[5 + place % (flight.size() - 5)] ^= 4;
      }),
                   Error)
          << changed << ' ' << place;
    }
  }
}

}  // namespace
}  // namespace farside::test
