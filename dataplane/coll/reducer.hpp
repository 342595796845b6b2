#pragma once

#include <farside/detail/reduction.hpp>

#include "base/bytes.hpp"
#include "progress/engine.hpp"

namespace farside {

/// Applies a reduction's operation, with a vector kernel where the library has one.
class Reducer {
 public:
  Reducer(const detail::Reduction& reduction, ProgressEngine& engine) noexcept
      : reduction_(reduction), engine_(engine) {}

  [[nodiscard]] std::size_t element_bytes() const noexcept { return reduction_.element_bytes; }
  [[nodiscard]] bool commutes() const noexcept {
    return reduction_.built_in != detail::Operator::kUsers;
  }

  /// `left = left op right`. If the operation throws, the job fails: the other ranks are in the
  /// middle of the call.
  void append(std::byte* left, Bytes right) const;

  /// `right = left op right`, which spoils `left`.
  void prepend(std::byte* left, std::span<std::byte> right) const {
    append(left, right);
    copy_bytes(right.data(), {left, right.size()});
  }

 private:
  const detail::Reduction& reduction_;
  ProgressEngine& engine_;
};

}  // namespace farside
