#pragma once

#include "python/interpreter.hpp"

namespace farside::python {

/// The start of NumPy's `PyArrayObject`, which is the same in the ABIs of NumPy 1 and 2. Reading it
/// takes a fraction of the time that NumPy's buffer protocol does.
struct Ndarray {
  static constexpr int kRowMajor = 0x1;
  static constexpr int kWritable = 0x400;

  /// Null unless `object` is a `numpy.ndarray`, and of no subclass, with all of `flags`.
  static const Ndarray* from(PyObject* object, int flags) noexcept {
    const auto* array = reinterpret_cast<const Ndarray*>(object);
    return Py_TYPE(object) == type && (array->flags & flags) == flags ? array : nullptr;
  }
  /// Set when the module is loaded.
  static inline const PyTypeObject* type = nullptr;

  PyObject head;
  std::byte* data;
  int dimensions;
  Py_ssize_t* shape;
  Py_ssize_t* strides;
  PyObject* base;
  PyObject* dtype;
  int flags;
};

}  // namespace farside::python
