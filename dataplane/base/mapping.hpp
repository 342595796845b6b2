#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/fd.hpp"

namespace farside {

inline constexpr std::size_t kCacheLine = 64;

/// `value` rounded up to a multiple of `unit`.
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

std::size_t page_size();

/// Owns a shared, writable mapping of part of a file. One of zero bytes has no address.
class Mapping {
 public:
  Mapping() = default;
  Mapping(const Fd& file, std::uint64_t offset, std::size_t bytes);
  /// Zeros of this process's own, which take memory only where they are touched.
  explicit Mapping(std::size_t bytes);
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Lets go of the file but keeps the addresses, where any access then faults. False on failure.
  [[nodiscard]] bool revoke() noexcept;

  /// The object at `offset`. Every shared layout is valid when all its bytes are zero.
  template <class T>
  [[nodiscard]] T* at(std::size_t offset) const noexcept {
    return reinterpret_cast<T*>(data_ + offset);
  }

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace farside
