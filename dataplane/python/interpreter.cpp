#include "python/interpreter.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <thread>

namespace farside::python {
namespace {

using namespace std::chrono_literals;

/// It is never destroyed, since Farside's own thread may outlast the interpreter.
struct Shared {
  py::object hooks;
  pthread_t main_thread{};
  std::chrono::steady_clock::time_point next_look;

  /// These two need the GIL.
  int blocking_calls = 0;
  std::optional<std::thread::id> finisher;

  std::promise<Ending> end;
  std::shared_future<Ending> ending = end.get_future();
  /// Whether the program has been told of the job's end, and so is leaving by itself.
  std::atomic<bool> told = false;
  /// Is taken before the GIL.
  std::mutex interpreter_mutex;
  bool finalizing = false;
};

Shared& shared() {
  static auto* const only = new Shared;
  return *only;
}

thread_local Blocking* innermost = nullptr;

void while_waiting() {
  Shared& state = shared();
  if (innermost == nullptr || detail::restrictions != 0 || pthread_self() != state.main_thread)
    return;
  if (innermost->raised) {
    if (innermost->interrupt == Interrupt::kRaises) throw Interrupted();
    return;
  }
  const auto now = std::chrono::steady_clock::now();
  if (now < state.next_look) return;
  state.next_look = now + 10ms;
  const py::gil_scoped_acquire gil;
  try {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    state.hooks.attr("while_waiting")();
  } catch (py::error_already_set& error) {
    if (innermost->interrupt == Interrupt::kEndsJob) return end_job_for(std::move(error));
    innermost->raised = std::move(error);
    throw Interrupted();
  }
}

std::string describe_call() {
  if (innermost == nullptr) return "";
  const py::gil_scoped_acquire gil;
  try {
    return py::bytes(shared().hooks.attr("describe_call")());
  } catch (py::error_already_set& error) {
    // A signal's handler has run in it.
    if (innermost->interrupt == Interrupt::kEndsJob || detail::restrictions != 0) {
      end_job_for(std::move(error));
    } else {
      innermost->raised = std::move(error);
    }
    return "";
  }
}

void on_end(const Ending& ending) {
  Shared& state = shared();
  state.end.set_value(ending);
  std::this_thread::sleep_for(ending.orderly ? 100ms : 300ms);
  if (ending.orderly && state.told) std::this_thread::sleep_for(9s);
  const std::lock_guard held(state.interpreter_mutex);
  if (state.finalizing) return;
  const py::gil_scoped_acquire gil;
  state.hooks.attr("flush_output")();
}

}  // namespace

Blocking::Blocking(Interrupt on_interrupt) : interrupt(on_interrupt) {
  check_not_finishing();
  ++shared().blocking_calls;
  outer_ = std::exchange(innermost, this);
  thread_ = PyEval_SaveThread();
}

void Blocking::end() {
  innermost = outer_;
  PyEval_RestoreThread(thread_);
  --shared().blocking_calls;
}

void Blocking::fail() {
  end();
  if (raised) throw *std::move(raised);
  throw;
}

void check_not_finishing() {
  const std::optional<std::thread::id>& finisher = shared().finisher;
  if (finisher && *finisher != std::this_thread::get_id()) [[unlikely]] {
    core::throw_error(ErrorCode::kMisuse, "a call while another thread is in finish()");
  }
}

void finish_job() {
  Shared& state = shared();
  if (state.blocking_calls != 0 && detail::restrictions == 0) {
    core::throw_error(ErrorCode::kMisuse,
                      "finish while another thread is in a Farside call; join that thread first");
  }
  struct Finishing {
    std::optional<std::thread::id> earlier;
    ~Finishing() { shared().finisher = earlier; }
  } const finishing{std::exchange(state.finisher, std::this_thread::get_id())};
  without_gil([] { core::joined_job().finish(); });
}

void use_hooks(const py::object& hooks) { shared().hooks = hooks; }

JoinOptions options_for_interpreter() {
  // Python's identifier of a thread is its pthread_t.
  shared().main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<pthread_t>();
  return {.threads = Threads::kMultiple,
          .while_waiting = while_waiting,
          .describe_call = describe_call,
          .on_end = on_end};
}

void note_finalizing() {
  const py::gil_scoped_release released;
  const std::lock_guard held(shared().interpreter_mutex);
  shared().finalizing = true;
}

void end_job_for(py::error_already_set error) {
  shared().hooks.attr("end_job_for")(error.value());
  if (innermost != nullptr) innermost->raised = std::move(error);
}

void set_error(const Error& error) {
  Shared& state = shared();
  py::object exit_code = py::none();
  // `on_end` begins with the ending, and needs no GIL for that.
  if (error.code() == ErrorCode::kJobFailed &&
      state.ending.wait_for(1s) == std::future_status::ready && state.ending.get().orderly) {
    state.told = true;
    exit_code = py::int_(state.ending.get().exit_code);
  }
  try {
    const py::object made = state.hooks.attr("exception_for")(
        static_cast<int>(error.code()), error.rank(), py::bytes(error.what()), exit_code);
    PyErr_SetObject(py::type::handle_of(made).ptr(), made.ptr());
  } catch (py::error_already_set& other) {
    other.restore();
  }
}

}  // namespace farside::python
