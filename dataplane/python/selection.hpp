#pragma once

#include <array>

#include "python/ndarray.hpp"
#include "python/target.hpp"

namespace farside::python {

/// What a key of integers and ascending slices chooses, and where that is in a buffer.
class Selection {
 public:
  explicit Selection(const Target& target) noexcept : target_(target) {}

  /// False for any other key, which Python resolves first.
  bool choose(PyObject* key);
  [[nodiscard]] py::tuple shape() const;
  /// False unless the buffer has that shape, and strides that are whole elements and not negative.
  bool fit(const Ndarray& buffer);

  /// After both. The buffers have the strides that `fit` has seen, and one that the action has no
  /// use for is null. It blocks unless it is given `requests`.
  void transfer(const core::Action& action, const std::byte* source, std::byte* result,
                Requests* requests) const;

 private:
  const Target& target_;
  std::array<detail::Slice, kMaxArrayDimensions> slices_;
  /// The dimensions that are not chosen by an integer, and so are the buffer's.
  std::array<std::size_t, kMaxArrayDimensions> kept_;
  std::size_t kept_count_ = 0;
  std::uint64_t spanned_bytes_ = 0;
};

}  // namespace farside::python
