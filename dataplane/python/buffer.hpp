#pragma once

#include <span>

#include "python/interpreter.hpp"

namespace farside::python {

/// Borrows an object's memory through the buffer protocol. Making and destroying one needs the GIL.
class Buffer {
 public:
  enum Access { kRead = 0, kWrite = PyBUF_WRITABLE };

  /// `None` gives an empty one. Any other object must be in row-major order.
  Buffer(py::handle object, Access access) {
    if (!object.is_none() && PyObject_GetBuffer(object.ptr(), &view_, access | PyBUF_ND) != 0) {
      throw py::error_already_set();
    }
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  [[nodiscard]] std::byte* data() const noexcept { return static_cast<std::byte*>(view_.buf); }
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return as<std::byte>(); }
  template <class T>
  [[nodiscard]] std::span<T> as() const noexcept {
    return {static_cast<T*>(view_.buf), static_cast<std::size_t>(view_.len) / sizeof(T)};
  }

 private:
  Py_buffer view_{};
};

/// farside.ranks._types gives an element as one number: its type, and its size above that.
inline core::Element element_from(std::uint64_t code) noexcept {
  return {static_cast<core::ElementType>(code & 255), static_cast<std::uint32_t>(code >> 8)};
}

}  // namespace farside::python
