#pragma once

#include <pybind11/stl.h>

#include "python/buffer.hpp"

// The parts of farside._native, which _native.pyi describes. It is private to farside.ranks, which
// checks and converts the arguments.
namespace farside::python {

void bind_job(py::module_& module);
void bind_segments(py::module_& module);
void bind_elements(py::module_& module);
void bind_transfers(py::module_& module);
void bind_collectives(py::module_& module);
void bind_messages(py::module_& module);
void bind_recovery(py::module_& module);

/// For a `PyMethodDef`, whose flags tell CPython the function's real type.
template <class Function>
PyCFunction as_method(Function* function) noexcept {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

inline std::optional<Timeout> timeout_from(std::optional<double> seconds) {
  return seconds ? std::optional(Timeout(*seconds)) : std::nullopt;
}

}  // namespace farside::python
