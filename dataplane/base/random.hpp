#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/failure.hpp"

namespace farside {

/// Fills up to 256 bytes from the kernel's generator, which is fit for keys.
inline void fill_random(std::span<std::byte> bytes) {
  if (getentropy(bytes.data(), bytes.size()) != 0) fail_errno("get random bytes");
}

template <class T>
T random_value() {
  T value;
  fill_random(std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

/// Never 0, which stands for no key.
inline std::uint64_t random_key() {
  std::uint64_t key = 0;
  while (key == 0) key = random_value<std::uint64_t>();
  return key;
}

}  // namespace farside
