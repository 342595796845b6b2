#pragma once

#include <cstdint>
#include <utility>

namespace farside {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) noexcept : number_(number) {}
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const noexcept { return number_; }
  /// Hands the descriptor to a new owner.
  [[nodiscard]] int release() noexcept { return std::exchange(number_, -1); }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// A new zero-filled memfd, closed on exec. `name` shows in /proc/PID/maps.
Fd make_memfd(const char* name, std::uint64_t bytes);

/// Makes the file at least `bytes` long. Never shrinks it, so processes may race to grow it.
void grow_file(const Fd& file, std::uint64_t bytes);

std::uint64_t file_size(const Fd& file);

}  // namespace farside
