#include "python/selection.hpp"

namespace farside::python {

bool Selection::choose(PyObject* key) {
  std::span<PyObject* const> parts = parts_of(key);
  if (!parts.empty() && parts.back() == Py_Ellipsis) parts = parts.first(parts.size() - 1);
  if (parts.size() > target_.shape.size()) return false;
  for (std::size_t at = 0; at < target_.shape.size(); ++at) {
    const std::int64_t extent = target_.shape[at];
    if (at >= parts.size()) {
      slices_[at] = {.count = extent};
    } else if (PySlice_Check(parts[at])) {
      Py_ssize_t start = 0;
      Py_ssize_t stop = 0;
      Py_ssize_t step = 0;
      if (PySlice_Unpack(parts[at], &start, &stop, &step) != 0) throw py::error_already_set();
      if (step < 0) return false;
      const Py_ssize_t count = PySlice_AdjustIndices(extent, &start, &stop, step);
      slices_[at] = {.start = start, .count = count, .step = count > 1 ? step : 1};
    } else if (const std::optional<std::int64_t> position = position_of(parts[at], extent)) {
      slices_[at] = {.start = *position, .count = 1};
      continue;
    } else {
      return false;
    }
    kept_[kept_count_++] = at;
  }
  return true;
}

py::tuple Selection::shape() const {
  py::tuple extents(kept_count_);
  for (std::size_t at = 0; at < kept_count_; ++at) extents[at] = slices_[kept_[at]].count;
  return extents;
}

bool Selection::fit(const Ndarray& buffer) {
  if (std::cmp_not_equal(buffer.dimensions, kept_count_)) return false;
  const std::uint64_t unit = target_.element.bytes;
  bool empty = false;
  spanned_bytes_ = unit;
  for (std::size_t at = 0; at < kept_count_; ++at) {
    detail::Slice& slice = slices_[kept_[at]];
    const auto stride = slice.count > 1 ? static_cast<std::uint64_t>(buffer.strides[at]) : unit;
    // Most sizes are powers of two, and need no division.
    slice.local_stride =
        std::has_single_bit(unit) ? stride >> std::countr_zero(unit) : stride / unit;
    if (buffer.shape[at] != slice.count || stride > PTRDIFF_MAX ||
        slice.local_stride * unit != stride) {
      return false;
    }
    spanned_bytes_ += (slice.count - 1) * stride;
    empty |= slice.count == 0;
  }
  if (empty) spanned_bytes_ = 0;
  return true;
}

void Selection::transfer(const core::Action& action, const std::byte* source, std::byte* result,
                         Requests* requests) const {
  const core::Transfer what{action,
                            {source, source == nullptr ? 0 : spanned_bytes_},
                            {result, result == nullptr ? 0 : spanned_bytes_}};
  Index first = target_.shape;
  for (std::size_t at = 0; at < first.size(); ++at) first[at] = slices_[at].start;
  Patch block;
  const bool has_block = spanned_bytes_ != 0 || target_.is_part();
  const core::Place place = has_block ? target_.place_of(first, block) : core::Place();

  // Within one block, it is one strided transfer.
  std::array<Dimension, kMaxArrayDimensions> dimensions;
  bool in_one_block = has_block;
  bool dense = true;
  std::uint64_t elements = 1;
  for (std::uint64_t at = first.size(), stride = 1; in_one_block && at-- != 0;) {
    const auto [start, count, step, local_stride] = slices_[at];
    in_one_block = start + (count - 1) * step < block.upper[at];
    dimensions[at] = {static_cast<std::uint64_t>(count), stride * step, local_stride};
    dense &= count == 1 || (stride * step == elements && local_stride == elements);
    elements *= count;
    stride *= block.extent(at);
  }
  if (!in_one_block) {
    return without_gil([&] { detail::transfer_slices(target_.array, slices_, what, requests); });
  }
  const auto completion =
      requests == nullptr ? core::Completion::kBlocking : core::Completion::kRequest;
  const Request request = access_at(place, elements * action.element_bytes, [&] {
    if (!dense) {
      return core::transfer(place, what, Strided(std::span(dimensions).first(first.size())),
                            completion);
    }
    if (action.verb == core::Verb::kPut)
      return core::put(place, source, spanned_bytes_, completion);
    if (action.verb == core::Verb::kGet)
      return core::get(place, result, spanned_bytes_, completion);
    return core::transfer(place, what, detail::contiguous(elements), completion);
  });
  if (!request.was_immediate() && requests != nullptr) requests->add(request);
}

}  // namespace farside::python
