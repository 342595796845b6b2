#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

// Copies between a client's buffer and memory that the job is using. `memcpy` and the kernel may
// move a number in parts, or twice. These touch the job's memory once, with the widest aligned
// accesses that fit, so every aligned number of up to `kUntornBytes` lies within one access.
namespace farside {

/// An aligned number of up to this size is read or written in one access, and in one record.
inline constexpr std::size_t kUntornBytes = 16;

/// The largest power of two that divides `bytes`, up to `kUntornBytes`.
constexpr std::size_t untorn_unit(std::uint64_t bytes) {
  return std::size_t{1} << std::countr_zero(bytes | kUntornBytes);
}

namespace untorn {

/// One aligned access to it is atomic on x86-64 with AVX, and on aarch64 from Armv8.4. On other
/// CPUs each half is.
using Wide [[gnu::vector_size(kUntornBytes)]] = std::uint64_t;

/// The job's side is the destination if `Stores`. `volatile` keeps the compiler from splitting the
/// access, or from turning the caller's loop into `memcpy`.
template <class Word, bool Stores>
void copy_word(std::byte* to, const std::byte* from) noexcept {
  using Aliasing [[gnu::may_alias]] = Word;
  Word word;
  if constexpr (Stores) {
    std::memcpy(&word, from, sizeof word);
    *reinterpret_cast<volatile Aliasing*>(to) = word;
  } else {
    word = *reinterpret_cast<const volatile Aliasing*>(from);
    std::memcpy(to, &word, sizeof word);
  }
}

template <bool Stores>
void copy(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(Stores ? to : from);
  for (std::size_t at = 0; at != bytes;) {
    const std::size_t width = std::min(std::bit_floor(bytes - at), untorn_unit(address + at));
    switch (width) {
      case 1: copy_word<std::uint8_t, Stores>(to + at, from + at); break;
      case 2: copy_word<std::uint16_t, Stores>(to + at, from + at); break;
      case 4: copy_word<std::uint32_t, Stores>(to + at, from + at); break;
      case 8: copy_word<std::uint64_t, Stores>(to + at, from + at); break;
      default:
#pragma GCC unroll 4
        for (; bytes - at >= sizeof(Wide); at += sizeof(Wide)) {
          copy_word<Wide, Stores>(to + at, from + at);
        }
        continue;
    }
    at += width;
  }
}

}  // namespace untorn

inline void load_untorn(std::byte* buffer, const std::byte* exposed, std::size_t bytes) noexcept {
  untorn::copy<false>(buffer, exposed, bytes);
}

inline void store_untorn(std::byte* exposed, const std::byte* buffer, std::size_t bytes) noexcept {
  untorn::copy<true>(exposed, buffer, bytes);
}

}  // namespace farside
