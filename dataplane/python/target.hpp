#pragma once

#include <algorithm>

#include "python/buffer.hpp"

namespace farside::python {

/// The memory behind a Python array: a distributed array, or with no distribution one rank's part
/// of a segment or its registered memory.
struct Target {
  detail::ArrayHandle array;
  /// For a part, a job's rank.
  int rank = 0;
  Index shape;
  core::Element element;

  [[nodiscard]] bool is_part() const noexcept { return array.distribution == nullptr; }

  /// For an index that is inside `shape`. `block` becomes the block that has it.
  core::Place place_of(const Index& index, Patch& block) const {
    block = {shape, shape};
    if (is_part()) {
      block.lower[0] = 0;
      return {array.key, static_cast<std::uint64_t>(index[0]) * element.bytes, rank};
    }
    std::int64_t owner = 0;
    std::uint64_t position = 0;
    for (std::size_t at = 0; at < index.size(); ++at) {
      const std::vector<std::int64_t>& bounds = array.distribution->bounds(at);
      const auto next = std::upper_bound(bounds.begin(), bounds.end(), index[at]);
      block.lower[at] = next[-1];
      block.upper[at] = *next;
      owner = owner * (std::ssize(bounds) - 1) + (next - 1 - bounds.begin());
      position = position * block.extent(at) + (index[at] - block.lower[at]);
    }
    return {array.key, position * element.bytes,
            detail::job_rank_in(array.key, static_cast<int>(owner))};
  }
  [[nodiscard]] core::Place place_of(const Index& index) const {
    Patch block;
    return place_of(index, block);
  }
};

/// Runs `access`, which starts an operation on `bytes` at `place`. Between ranks that share memory
/// nothing waits, so the GIL is kept for one that is short.
template <class Access>
[[gnu::always_inline]] inline Request access_at(const core::Place& place, std::uint64_t bytes,
                                                const Access& access) {
  constexpr std::uint64_t kMostBytes = 64 * 1024;
  check_not_finishing();
  const detail::Window* window = detail::find_window(place.segment, place.rank);
  if (window != nullptr && window->base != nullptr && bytes <= kMostBytes)
    return access().or_throw();
  return without_gil([&] { return access().or_throw(); });
}

/// The position that `key` stands for in a dimension of `extent`, if it is an integer inside that.
inline std::optional<std::int64_t> position_of(PyObject* key, std::int64_t extent) {
  // NumPy takes a bool, and an array of no dimensions, for something else.
  if (!PyLong_CheckExact(key) &&
      (PyIndex_Check(key) == 0 || PyBool_Check(key) || PySequence_Check(key) != 0 ||
       std::string_view(Py_TYPE(key)->tp_name).starts_with("numpy.bool"))) {
    return std::nullopt;
  }
  int overflow = 0;
  const std::int64_t index = PyLong_AsLongLongAndOverflow(key, &overflow);
  if (index == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
  if (overflow != 0 || index >= extent || index < -extent) return std::nullopt;
  return index < 0 ? index + extent : index;
}

/// The parts of an index: a tuple's items, or else the key alone.
inline std::span<PyObject* const> parts_of(PyObject* const& key) noexcept {
  if (!PyTuple_CheckExact(key)) return {&key, 1};
  return {PySequence_Fast_ITEMS(key), static_cast<std::size_t>(PyTuple_GET_SIZE(key))};
}

}  // namespace farside::python
