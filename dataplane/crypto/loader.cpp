// libfarside's `crypto_library`. The rest of this folder is the module.

#include "base/install_path.hpp"
#include "crypto/crypto.hpp"

namespace farside {

const CryptoLibrary& crypto_library() {
  static const CryptoLibrary* const library = reinterpret_cast<decltype(&farside_crypto_library)>(
      load_module(FARSIDE_CRYPTO_MODULE, "farside_crypto_library"))();
  return *library;
}

}  // namespace farside
