// Joining and leaving, teams, and waiting.

#include <atomic>
#include <climits>

#include "python/bindings.hpp"

namespace farside::python {
namespace {

using core::joined_job;

/// It is never destroyed: a rank that leaves without `finish` is known by its exit.
[[gnu::used]] const Job* owned_job = nullptr;

Team join_job(int rank, const std::vector<int>& hosts, const py::object& broadcast,
              std::optional<std::uint64_t> kept_bytes, bool survive) {
  JoinOptions options = options_for_interpreter();
  options.survive = survive;
  options.kept_bytes = kept_bytes.value_or(options.kept_bytes);
  if (!hosts.empty()) {
    options.bootstrap = {rank, hosts, [&](std::span<std::byte> data, int root) {
                           const py::gil_scoped_acquire gil;
                           broadcast(py::memoryview::from_memory(data.data(), std::ssize(data)),
                                     root);
                         }};
  }
  return without_gil([&] { return (owned_job = new Job(join(options)))->world(); });
}

/// It is a plain function of CPython's, since it is in many inner loops.
PyObject* flush(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count,
                PyObject* names) {
  return guarded<PyObject*>(nullptr, [&] {
    if (names != nullptr) {
      const bool is_rank =
          PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names, 0), "rank") == 0;
      count += is_rank ? PyTuple_GET_SIZE(names) : 2;
    }
    if (count > 1) throw py::type_error("flush takes only a rank");
    if (count == 0 || arguments[0] == Py_None) {
      without_gil([] { core::flush().or_throw(); });
      return Py_NewRef(Py_None);
    }
    const long rank = PyLong_AsLong(arguments[0]);
    if (rank == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
    check_not_finishing();
    const Request request =
        core::start_flush(static_cast<int>(std::clamp<long>(rank, INT_MIN, INT_MAX))).or_throw();
    if (!request.was_immediate()) without_gil(Interrupt::kRaises, [&] { request.wait(); });
    return Py_NewRef(Py_None);
  });
}

struct Flag {
  std::atomic<bool> set = false;
};

void bind_team(py::module_& module) {
  py::class_<Team>(module, "Team")
      .def_property_readonly("key", [](const Team& team) { return team.key(); })
      .def_property_readonly("rank", [](const Team& team) { return team.rank(); })
      .def_property_readonly("size", [](const Team& team) { return team.size(); })
      .def("job_rank", [](const Team& team,
                          int rank) { return without_gil([&] { return team.job_rank(rank); }); })
      .def("rank_of", [](const Team& team,
                         int rank) { return without_gil([&] { return team.rank_of(rank); }); })
      .def("split",
           [](const Team& team, std::optional<std::int64_t> colour, std::int64_t key) {
             return without_gil([&] { return team.split(colour, key); });
           })
      .def("duplicate",
           [](const Team& team) { return without_gil([&] { return team.duplicate(); }); })
      .def("free", [](const Team& team) { without_gil([&] { team.free(team); }); })
      .def("segment_limit",
           [](const Team& team) { return without_gil([&] { return team.segment_limit(); }); })
      .def("barrier", [](const Team& team) { without_gil([&] { team.barrier(); }); })
      .def("barrier_notify", [](const Team& team) { without_gil([&] { team.barrier_notify(); }); })
      .def("barrier_wait",
           [](const Team& team) { without_gil(Interrupt::kRaises, [&] { team.barrier_wait(); }); })
      .def("barrier_async",
           [](const Team& team) { return without_gil([&] { return team.barrier_async(); }); })
      .def("quiesce", [](const Team& team) { without_gil([&] { team.quiesce(); }); });
}

void bind_waiting(py::module_& module) {
  static std::array<PyMethodDef, 2> functions{
      {{"flush", as_method(flush), METH_FASTCALL | METH_KEYWORDS,
        "flush(rank=None)\n--\n\nOn return this rank's earlier writes are visible at `rank`, or at "
        "all ranks."}}};
  PyModule_AddFunctions(module.ptr(), functions.data());
  module.def("fence", [] { without_gil([] { core::fence().or_throw(); }); });

  py::class_<Request>(module, "Request")
      .def("wait",
           [](Request request) { without_gil(Interrupt::kRaises, [&] { request.wait(); }); })
      .def("test", [](Request request, bool polls) {
        return request.was_immediate() || without_gil([&] {
                 bool reached = false;
                 core::test(request, reached, core::Stage::kComplete,
                            polls ? core::Polling::kOnce : core::Polling::kNever)
                     .or_throw();
                 return reached;
               });
      });

  module.def("poll", [] { return without_gil([] { return joined_job().poll(); }); });
  module.def("wait_until", [](const py::function& done) {
    without_gil(Interrupt::kRaises, [&] {
      joined_job().wait_until([&] {
        const py::gil_scoped_acquire gil;
        return static_cast<bool>(py::bool_(done()));
      });
    });
  });
  py::class_<Flag>(module, "Flag")
      .def(py::init())
      .def("set", [](Flag& flag) { flag.set = true; })
      .def("wait", [](const Flag& flag) {
        // In steps, since a lost rank would end a `wait_until`.
        without_gil(Interrupt::kRaises, [&] {
          for (Waiter waiter; !flag.set.load();) waiter.step();
        });
      });
  module.def("control_barrier", [](const std::string& name, double seconds) {
    const std::chrono::milliseconds timeout(std::llround(std::min(seconds * 1e3, 1e15)));
    without_gil([&] { joined_job().control_barrier(name, timeout); });
  });
}

}  // namespace

void bind_job(py::module_& module) {
  bind_team(module);
  bind_waiting(module);
  module.def("use_hooks", use_hooks);
  module.def("note_finalizing", note_finalizing);
  module.def("join", join_job);
  module.def("finish", finish_job);
  module.def("exit", [](int code) { without_gil([&] { joined_job().exit(code); }); });
  module.def("report_failure", [](const std::string& cause, int code) {
    without_gil([&] { joined_job().report_failure(cause, code); });
  });
  module.def("name", [] { return without_gil([] { return joined_job().name(); }); });
  module.def("host_of",
             [](int rank) { return without_gil([&] { return joined_job().host_of(rank); }); });
  module.def("transport_to",
             [](int rank) { return without_gil([&] { return joined_job().transport_to(rank); }); });
  module.def("host_team", [] { return without_gil([] { return joined_job().host_team(); }); });
  module.def("create_team", [](const std::vector<int>& ranks) {
    return without_gil([&] { return joined_job().create_team(ranks); });
  });
}

}  // namespace farside::python
