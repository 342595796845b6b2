#include "python/bindings.hpp"
#include "python/ndarray.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): Python looks for this name
PYBIND11_MODULE(_native, module) {
  using namespace farside::python;
  py::register_local_exception_translator([](std::exception_ptr thrown) {  // NOLINT(performance-*)
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const farside::Error& error) {
      set_error(error);
    }
  });
  Ndarray::type =
      reinterpret_cast<PyTypeObject*>(py::module_::import("numpy").attr("ndarray").ptr());
  bind_job(module);
  bind_segments(module);
  bind_elements(module);
  bind_transfers(module);
  bind_collectives(module);
  bind_messages(module);
  bind_recovery(module);
}
