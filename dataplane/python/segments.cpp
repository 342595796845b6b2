// Allocating, registering, viewing and exposing memory, and mutexes.

#include "python/bindings.hpp"
#include "python/target.hpp"

namespace farside::python {
namespace {

using AnySegment = Segment<std::byte>;
using Numbers = std::vector<std::int64_t>;

/// A rank's part of a segment, which stays mapped for as long as this lives.
struct View {
  std::shared_ptr<const void> mapping;
  std::span<std::byte> bytes;
};

Numbers numbers_of(const Index& index) {
  Numbers numbers;
  for (std::size_t at = 0; at < index.size(); ++at) numbers.push_back(index[at]);
  return numbers;
}

Target part_of(std::uint64_t key, int job_rank, std::uint64_t count, std::uint64_t element) {
  return {
      .array = {.key = key}, .rank = job_rank, .shape = count, .element = element_from(element)};
}

void bind_allocations(py::module_& module) {
  module.def("allocate", [](const Team& team, std::uint64_t count, std::uint64_t code) {
    const core::Element element = element_from(code);
    return without_gil([&] {
      return detail::allocate(team.key(), detail::saturated(count, element.bytes), element);
    });
  });
  module.def("allocate_array", [](const Team& team, const Numbers& shape, int blocks,
                                  const std::vector<Numbers>& cuts, std::uint64_t code) {
    Target target{.shape = Index(std::span(shape)), .element = element_from(code)};
    target.array = without_gil([&] {
      return detail::allocate_array(team.key(), target.shape, {static_cast<Blocks>(blocks), cuts},
                                    target.element);
    });
    return target;
  });
  module.def("allocate_mutexes", [](const Team& team, std::uint64_t count) {
    return without_gil([&] { return team.allocate_mutexes(count).key(); });
  });
  module.def("allocate_counter", [](const Team& team, int home) {
    return without_gil([&] { return team.allocate_counter(home).key(); });
  });
  module.def("duplicate", [](std::uint64_t key) {
    return without_gil([&] { return detail::duplicate_segment(key); });
  });
  module.def("free", [](std::uint64_t key) { without_gil([&] { detail::free_segment(key); }); });
  module.def("between_barriers", [](std::uint64_t key, const py::function& work) {
    without_gil([&] {
      detail::between_barriers(key, "fill or reset", [&] {
        const py::gil_scoped_acquire gil;
        try {
          work();
        } catch (py::error_already_set& error) {
          end_job_for(std::move(error));
        }
      });
    });
  });
  module.def("register_memory", [](py::handle memory) {
    const Buffer buffer(memory, Buffer::kWrite);
    return without_gil([&] { return detail::register_memory(buffer.bytes()).segment; });
  });
  module.def("deregister_memory", [](const Target& target) {
    without_gil([&] { detail::deregister_memory({target.array.key, 0, target.rank}); });
  });
}

void bind_mutexes(py::module_& module) {
  py::class_<Mutex>(module, "Mutex")
      .def(py::init(
          [](std::uint64_t key, int rank, std::uint64_t index) { return Mutex(key, rank, index); }))
      .def("lock", [](Mutex mutex) { without_gil([&] { mutex.lock(); }); })
      .def("try_lock", [](Mutex mutex) { return without_gil([&] { return mutex.try_lock(); }); })
      .def("unlock", [](Mutex mutex) { without_gil([&] { mutex.unlock(); }); });
  module.def("mutex_count", [](std::uint64_t key, int rank) {
    return without_gil([&] { return Mutexes(key).size(rank); });
  });
}

}  // namespace

void bind_segments(py::module_& module) {
  py::class_<Target>(module, "Target")
      .def(py::init(&part_of))
      .def_property_readonly("key", [](const Target& target) { return target.array.key; })
      .def_property_readonly("shape", [](const Target& target) { return numbers_of(target.shape); })
      .def("with_key",
           [](Target target, std::uint64_t key) {
             target.array.key = key;
             return target;
           })
      .def("block_of",
           [](const Target& target, int rank) {
             const Patch block = detail::distribution_of(target.array).block_of(rank);
             return std::pair(numbers_of(block.lower), numbers_of(block.upper));
           })
      .def("owner_of", [](const Target& target, const Numbers& index) {
        return detail::distribution_of(target.array).owner_of(Index(std::span(index)));
      });

  py::class_<View>(module, "View", py::buffer_protocol())
      .def(py::init([](std::uint64_t key, int rank) {
        check_not_finishing();
        return View{core::keep_mapped(key), AnySegment(key).direct(rank)};
      }))
      .def_buffer([](const View& view) {
        return py::buffer_info(reinterpret_cast<std::uint8_t*>(view.bytes.data()),
                               std::ssize(view.bytes));
      });
  module.def("part", [](std::uint64_t key, int rank) {
    check_not_finishing();
    return std::pair(AnySegment(key).at(rank).rank(),
                     without_gil([&] { return AnySegment(key).size(rank); }));
  });

  module.def("expose", [](const std::string& name, const Target& target, bool writable,
                          const std::string& descr) {
    without_gil([&] {
      detail::expose(name, target.array.key, target.array.distribution.get(), target.element,
                     writable ? GuestAccess::kReadWrite : GuestAccess::kReadOnly, descr);
    });
  });
  module.def("withdraw", [](const std::string& name) {
    without_gil([&] { core::joined_job().withdraw(name); });
  });
  bind_allocations(module);
  bind_mutexes(module);
}

}  // namespace farside::python
