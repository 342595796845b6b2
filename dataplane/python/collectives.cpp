// Collectives on buffers in row-major order. `code` is an element, and `operation` an `Operator`.

#include <cmath>
#include <deque>
#include <numeric>

#include "python/bindings.hpp"
#include "python/ndarray.hpp"

namespace farside::python {
namespace {

/// `Min` or `Max` as NumPy has it: a NaN on any rank is the result.
template <class T, class Operation>
detail::Reduction keeping_nans() {
  static constexpr auto kOperation = [](T left, T right) {
    return std::isnan(right) ? right : Operation()(left, right);
  };
  detail::Reduction reduction = detail::reduction_of<T>(kOperation);
  reduction.built_in = Operation::kOperator;
  reduction.number.reset();
  return reduction;
}

detail::Reduction reduction_from(std::uint64_t code, int number) {
  const core::Element element = element_from(code);
  const auto operation = static_cast<core::Operator>(number);
  const bool is_min = operation == core::Operator::kMin;
  if (is_min || operation == core::Operator::kMax) {
    if (element.type == core::ElementType::kFloat64)
      return is_min ? keeping_nans<double, Min>() : keeping_nans<double, Max>();
    if (element.type == core::ElementType::kFloat32)
      return is_min ? keeping_nans<float, Min>() : keeping_nans<float, Max>();
  }
  return core::built_in_reduction(element, operation);
}

/// `call(from, to)` without the GIL.
template <class Call>
auto with_buffers(py::handle source, py::handle result, const Call& call) {
  const Buffer from(source, Buffer::kRead);
  const Buffer to(result, Buffer::kWrite);
  return without_gil([&] { return call(from.bytes(), to.bytes()); });
}

/// Takes a team's key, `from`, `to`, `code` and `operation`. False, with nothing done, unless those
/// two are NumPy arrays in row-major order, of one type and shape, and are the same or lie apart.
/// It is a plain function of CPython's, since pybind11's call would take as long as a small
/// reduction does.
PyObject* all_reduce(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  return guarded<PyObject*>(nullptr, [&] {
    if (count != 5) throw py::type_error("all_reduce takes 5 arguments");
    const Ndarray* const from = Ndarray::from(arguments[1], Ndarray::kRowMajor);
    const Ndarray* const to = Ndarray::from(arguments[2], Ndarray::kRowMajor | Ndarray::kWritable);
    if (from == nullptr || to == nullptr || from->dtype != to->dtype ||
        !std::equal(from->shape, from->shape + from->dimensions, to->shape,
                    to->shape + to->dimensions)) {
      return Py_NewRef(Py_False);
    }
    const std::uint64_t team = PyLong_AsUnsignedLongLong(arguments[0]);
    const detail::Reduction how = reduction_from(PyLong_AsUnsignedLongLong(arguments[3]),
                                                 static_cast<int>(PyLong_AsLong(arguments[4])));
    const std::size_t bytes = std::accumulate(from->shape, from->shape + from->dimensions,
                                              std::size_t{how.element_bytes}, std::multiplies());
    if (from->data != to->data && from->data < to->data + bytes && to->data < from->data + bytes) {
      return Py_NewRef(Py_False);
    }
    without_gil([&] { detail::all_reduce(team, {from->data, bytes}, {to->data, bytes}, how); });
    return Py_NewRef(Py_True);
  });
}

/// Runs `collective(blocks, make_room)`. Returns the bytes that have come, in what
/// `allocate(count)` has made, and how many are from each rank.
template <class Collective>
py::tuple exchange_blocks(const py::list& blocks, const py::function& allocate,
                          const Collective& collective) {
  std::deque<Buffer> buffers;
  std::vector<detail::From> from;
  for (const py::handle block : blocks)
    from.emplace_back(buffers.emplace_back(block, Buffer::kRead).bytes());
  py::object room = py::none();
  std::vector<std::uint64_t> arrived;
  without_gil([&] {
    collective(from, [&](std::span<const std::uint64_t> sizes) {
      arrived.assign(sizes.begin(), sizes.end());
      const py::gil_scoped_acquire gil;
      try {
        room = allocate(std::reduce(sizes.begin(), sizes.end()));
      } catch (py::error_already_set& error) {
        end_job_for(std::move(error));
        throw Interrupted();
      }
      return Buffer(room, Buffer::kWrite).data();
    });
  });
  return py::make_tuple(room, arrived);
}

void bind_reductions(py::module_& module) {
  static std::array<PyMethodDef, 2> functions{
      {{"all_reduce", as_method(all_reduce), METH_FASTCALL}}};
  PyModule_AddFunctions(module.ptr(), functions.data());
  module.def("reduce", [](std::uint64_t team, py::handle source, py::handle result,
                          std::uint64_t code, int operation, int root) {
    with_buffers(source, result, [&](auto from, auto to) {
      detail::reduce(team, from, to, reduction_from(code, operation), root);
    });
  });
  module.def("scan", [](std::uint64_t team, py::handle source, py::handle result,
                        std::uint64_t code, int operation) {
    with_buffers(source, result, [&](auto from, auto to) {
      detail::scan(team, from, to, reduction_from(code, operation));
    });
  });
  module.def("start_reduce", [](std::uint64_t team, py::handle source, py::handle result,
                                std::uint64_t code, int operation, std::optional<int> root) {
    return with_buffers(source, result, [&](auto from, auto to) {
      const detail::Reduction how = reduction_from(code, operation);
      return (root ? core::start_reduce(team, from, to, how, nullptr, *root)
                   : core::start_all_reduce(team, from, to, how, nullptr))
          .or_throw();
    });
  });
}

void bind_uneven(py::module_& module) {
  using Blocks = std::span<const detail::From>;
  module.def("gatherv", [](std::uint64_t team, const py::list& blocks, const py::function& allocate,
                           std::uint64_t code, std::optional<int> root) {
    return exchange_blocks(blocks, allocate, [&](Blocks from, detail::MakeRoom make_room) {
      root ? detail::gatherv(team, from[0], make_room, element_from(code), *root)
           : detail::all_gatherv(team, from[0], make_room, element_from(code));
    });
  });
  module.def(
      "scatterv", [](std::uint64_t team, const py::list& blocks, const py::function& allocate,
                     std::uint64_t code, std::optional<int> root) {
        return exchange_blocks(blocks, allocate, [&](Blocks from, detail::MakeRoom make_room) {
          root ? detail::scatterv(team, from, make_room, element_from(code), *root)
               : detail::all_to_allv(team, from, make_room, element_from(code));
        });
      });
}

}  // namespace

void bind_collectives(py::module_& module) {
  module.def("broadcast", [](std::uint64_t team, py::handle data, std::uint64_t code, int root,
                             bool is_root) {
    // The root's is only read.
    const Buffer buffer(data, is_root ? Buffer::kRead : Buffer::kWrite);
    without_gil([&] { detail::broadcast(team, buffer.bytes(), element_from(code).type, root); });
  });
  module.def("start_broadcast", [](std::uint64_t team, py::handle data, std::uint64_t code,
                                   int root) {
    const Buffer buffer(data, Buffer::kWrite);
    return without_gil([&] {
      return core::start_broadcast(team, buffer.bytes(), root, element_from(code).type).or_throw();
    });
  });
  // Without a root, these two are all-gather and all-to-all.
  module.def("gather", [](std::uint64_t team, py::handle source, py::handle result,
                          std::uint64_t code, std::optional<int> root) {
    with_buffers(source, result, [&](auto from, auto to) {
      root ? detail::gather(team, from, to, element_from(code).type, *root)
           : detail::all_gather(team, from, to, element_from(code).type);
    });
  });
  module.def("scatter", [](std::uint64_t team, py::handle source, py::handle result,
                           std::uint64_t code, std::optional<int> root) {
    with_buffers(source, result, [&](auto from, auto to) {
      root ? detail::scatter(team, from, to, element_from(code).type, *root)
           : detail::all_to_all(team, from, to, element_from(code));
    });
  });
  bind_reductions(module);
  bind_uneven(module);
}

}  // namespace farside::python
