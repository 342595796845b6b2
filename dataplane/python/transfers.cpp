// Puts, gets and accumulates of slices and of scattered elements.

#include "python/bindings.hpp"
#include "python/selection.hpp"

namespace farside::python {
namespace {

using core::Verb;

/// `combine` is a `Combine`, or None for a put or a get.
core::Action action_of(const Target& target, py::handle source, py::handle result,
                       py::handle combine, py::handle scale) {
  if (combine.is_none()) {
    return {.verb = source.is_none() ? Verb::kGet : Verb::kPut,
            .element_bytes = target.element.bytes};
  }
  return core::accumulation(result.is_none() ? Verb::kAccumulate : Verb::kGetAccumulate,
                            target.element, static_cast<Combine>(combine.cast<int>()),
                            Buffer(scale, Buffer::kRead).data());
}

/// Takes arrays of the target's type, or None; two have the same strides. Returns None, with
/// nothing done, unless a `Selection` takes the key and them. Otherwise returns the requests under
/// way.
py::object transfer_selection(const Target& target, py::handle key, py::handle source,
                              py::handle result, py::handle combine, py::handle scale,
                              bool blocks) {
  const Ndarray* const from = Ndarray::from(source.ptr(), 0);
  const Ndarray* const to = Ndarray::from(result.ptr(), Ndarray::kWritable);
  Selection selection(target);
  if (!selection.choose(key.ptr()) || (from == nullptr && to == nullptr) ||
      !selection.fit(from != nullptr ? *from : *to)) {
    return py::none();
  }
  Requests requests;
  selection.transfer(action_of(target, source, result, combine, scale),
                     from != nullptr ? from->data : nullptr, to != nullptr ? to->data : nullptr,
                     blocks ? nullptr : &requests);
  py::list started;
  for (const Request request : requests.each()) started.append(request);
  return started;
}

/// `indexes` has a row of int64 for each element, all inside the array.
void transfer_scattered(const Target& target, py::handle indexes, py::handle source,
                        py::handle result, py::handle combine, py::handle scale) {
  const Buffer rows(indexes, Buffer::kRead);
  const Buffer from(source, Buffer::kRead);
  const Buffer to(result, Buffer::kWrite);
  const core::Transfer transfer{action_of(target, source, result, combine, scale), from.bytes(),
                                to.bytes()};
  without_gil([&] {
    const std::span<const std::int64_t> numbers = rows.as<std::int64_t>();
    if (target.is_part()) {
      std::vector<Piece> pieces;
      pieces.reserve(numbers.size());
      for (const std::int64_t index : numbers) {
        pieces.push_back({static_cast<std::uint64_t>(index), pieces.size()});
      }
      return detail::transfer_now(target.place_of(0), transfer, pieces);
    }
    std::vector<Index> all;
    all.reserve(numbers.size() / target.shape.size());
    for (std::size_t at = 0; at < numbers.size(); at += target.shape.size()) {
      all.emplace_back(numbers.subspan(at, target.shape.size()));
    }
    detail::transfer_elements(target.array, all, transfer);
  });
}

py::object shape_of_selection(const Target& target, py::handle key) {
  Selection selection(target);
  return selection.choose(key.ptr()) ? py::object(selection.shape()) : py::none();
}

}  // namespace

void bind_transfers(py::module_& module) {
  module.def("transfer", transfer_selection);
  module.def("transfer_scattered", transfer_scattered);
  module.def("shape_of", shape_of_selection);
}

}  // namespace farside::python
