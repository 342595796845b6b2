#pragma once

#include <pybind11/pybind11.h>

#include <farside/core.hpp>
#include <optional>

// How calls into Farside share the process with the interpreter.
//
// Handlers and conditions run under the engine's lock, and then take the GIL. So no thread may hold
// the GIL in a call that takes the engine's lock, which is any that polls, waits or sends a
// message.
namespace farside::python {

namespace py = pybind11;

/// What becomes of a wait in which a signal's handler raises, as it does for Ctrl-C.
enum class Interrupt {
  kRaises,   ///< The call raises that, and may be made again.
  kEndsJob,  ///< The job ends first, since peers or borrowed buffers depend on the call.
};

/// Unwinds a call for the exception in `Blocking::raised`. It is no `std::exception`, so that the
/// library lets it through.
struct Interrupted {};

/// One thread's call that runs without the GIL.
class Blocking {
 public:
  explicit Blocking(Interrupt on_interrupt);
  /// Takes the GIL back. It is no destructor, since it may end a daemon thread.
  void end();
  /// The same in a `catch` block, which it leaves with the exception for Python.
  [[noreturn]] void fail();

  const Interrupt interrupt;
  /// Raised in place of whatever the call throws.
  std::optional<py::error_already_set> raised;

 private:
  Blocking* outer_;
  PyThreadState* thread_;
};

template <class Call>
auto without_gil(Interrupt interrupt, const Call& call) {
  if constexpr (std::is_void_v<decltype(call())>) {
    without_gil(interrupt, [&] { return call(), true; });
  } else {
    std::optional<decltype(call())> result;
    Blocking blocking(interrupt);
    try {
      result.emplace(call());
    } catch (const std::exception&) {
      blocking.fail();
    } catch (const Interrupted&) {
      blocking.fail();
    }
    blocking.end();
    if (blocking.raised) throw *std::move(blocking.raised);
    return *std::move(result);
  }
}
template <class Call>
auto without_gil(const Call& call) {
  return without_gil(Interrupt::kEndsJob, call);
}

/// For a call that keeps the GIL. Throws while another thread is in `finish`.
void check_not_finishing();
/// `Job::finish`, which needs all other threads to be outside Farside.
void finish_job();

/// `hooks` is the module farside.ranks._hooks. The first comes before any call that may fail.
void use_hooks(const py::object& hooks);
JoinOptions options_for_interpreter();
/// From now on Farside's own thread leaves the interpreter alone.
void note_finalizing();

/// With the GIL, for an exception out of Python code that a blocking call has run: ends the job,
/// and makes that call raise it.
void end_job_for(py::error_already_set error);

/// Sets Python's error indicator.
void set_error(const Error& error);

/// For a function that CPython calls itself. Returns `failed` with an error set, or `call()`.
template <class Result, class Call>
Result guarded(Result failed, const Call& call) {
  try {
    return call();
  } catch (const Error& error) {
    set_error(error);
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  }
  return failed;
}

}  // namespace farside::python
