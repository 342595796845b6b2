#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace farside {

using Bytes = std::span<const std::byte>;

template <class T>
Bytes bytes_of(const T& value) noexcept {
  static_assert(std::is_trivially_copyable_v<T>);
  return std::as_bytes(std::span(&value, 1));
}

/// Reads a `T` from an address of any alignment.
template <class T>
T load(const void* address) noexcept {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

/// `memcpy`, but an empty source may be null.
inline void copy_bytes(std::byte* to, Bytes from) noexcept {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
}

/// The same in all processes of one job.
inline std::uint64_t hash_of(Bytes bytes) noexcept {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace farside
