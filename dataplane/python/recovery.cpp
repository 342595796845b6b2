// Lost hosts and checkpoints.

#include <farside/checkpoint.hpp>

#include "python/bindings.hpp"
#include "python/target.hpp"

namespace farside::python {
namespace {

std::vector<Checkpointed> checkpointed(const std::vector<Target>& targets) {
  std::vector<Checkpointed> all;
  all.reserve(targets.size());
  for (const Target& target : targets) {
    all.emplace_back(target.array.key, target.element, target.array.distribution);
  }
  return all;
}

/// Destroying a checkpoint takes the engine's lock.
struct NativeCheckpoint {
  NativeCheckpoint(int copies, const std::string& file)
      : held(std::in_place, CheckpointOptions{copies, file}) {}
  NativeCheckpoint(const NativeCheckpoint&) = delete;
  ~NativeCheckpoint() {
    try {
      without_gil([this] { held.reset(); });
    } catch (
        const std::exception&) {  // NOLINT(bugprone-empty-catch): another thread is in finish()
    }
  }

  std::optional<Checkpoint> held;
};

py::object contents_of(NativeCheckpoint& checkpoint, const Team& team) {
  const std::optional<CheckpointContents> contents =
      without_gil([&] { return checkpoint.held->contents(team); });
  if (!contents) return py::none();
  std::vector<std::vector<std::int64_t>> shapes;
  for (const Index& shape : contents->shapes) {
    std::vector<std::int64_t>& extents = shapes.emplace_back();
    for (std::size_t at = 0; at < shape.size(); ++at) extents.push_back(shape[at]);
  }
  return py::make_tuple(contents->label, shapes);
}

}  // namespace

void bind_recovery(py::module_& module) {
  using core::joined_job;
  module.def("agree", [](const Team& team, bool consent) {
    Agreement agreement = without_gil([&] { return team.agree(consent); });
    return std::pair{agreement.all, std::move(agreement.lost)};
  });
  module.def("revoke", [](const Team& team) { without_gil([&] { team.revoke(); }); });
  module.def("shrink", [](const Team& team) { return without_gil([&] { return team.shrink(); }); });
  module.def("regrow", [] { return without_gil([] { return joined_job().regrow(); }); });
  module.def("acknowledge_losses",
             [] { return without_gil([] { return joined_job().acknowledge_losses(); }); });
  module.def("is_replacement", [] { return joined_job().is_replacement(); });
  module.def("waiting_hosts",
             [] { return without_gil([] { return joined_job().waiting_hosts(); }); });

  py::class_<NativeCheckpoint>(module, "Checkpoint")
      .def(py::init<int, const std::string&>())
      .def("save",
           [](NativeCheckpoint& checkpoint, const std::vector<Target>& data, std::uint64_t label) {
             without_gil([&] { checkpoint.held->save(checkpointed(data), label); });
           })
      .def("restore",
           [](NativeCheckpoint& checkpoint, const std::vector<Target>& data) {
             return without_gil([&] { return checkpoint.held->restore(checkpointed(data)); });
           })
      .def("contents", contents_of);
}

}  // namespace farside::python
