#pragma once

#include <cstdint>
#include <farside/detail/fast_path.hpp>
#include <type_traits>

namespace farside {

/// Names an element in some rank's segment. It owns nothing and means the same on every rank, so it
/// may be sent in a message or stored in a segment. It is checked when it is used.
template <class T>
class GlobalPtr {
 public:
  GlobalPtr() = default;
  explicit GlobalPtr(const detail::Place& place) noexcept : place_(place) {}

  /// One of the job's ranks, whichever team has the segment.
  [[nodiscard]] int rank() const noexcept { return place_.rank; }

  /// In bytes from the start of that rank's part of the segment.
  [[nodiscard]] std::uint64_t offset() const noexcept { return place_.offset; }

  [[nodiscard]] GlobalPtr operator+(std::uint64_t elements) const noexcept {
    GlobalPtr moved = *this;
    moved.place_.offset = detail::saturated(elements, sizeof(T), place_.offset);
    return moved;
  }

  /// The same address as a pointer to another type.
  template <class U>
  [[nodiscard]] GlobalPtr<U> as() const noexcept {
    return GlobalPtr<U>(place_);
  }

  bool operator==(const GlobalPtr&) const = default;

  [[nodiscard]] const detail::Place& place() const noexcept { return place_; }

 private:
  detail::Place place_;
};

}  // namespace farside
