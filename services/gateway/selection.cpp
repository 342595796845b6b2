#include "gateway/selection.hpp"

#include <algorithm>

#include "kernels/untorn_copy.hpp"

namespace farside::services {
namespace {

Axis upwards(const Axis& axis) {
  if (axis.step > 0) return axis;
  return {axis.start + (axis.count - 1) * axis.step, axis.count, -axis.step};
}

/// How many indexes of an upward axis are less than `bound`.
std::int64_t count_below(const Axis& axis, std::int64_t bound) {
  return bound <= axis.start ? 0 : std::min(axis.count, (bound - axis.start - 1) / axis.step + 1);
}

}  // namespace

std::uint64_t Selection::bytes_from(std::size_t dimension) const {
  std::uint64_t product = element_bytes;
  for (; dimension < dimensions; ++dimension) product *= axes[dimension].count;
  return product;
}

std::optional<Selection::Share> Selection::share_of(std::span<const std::int64_t> lower,
                                                    std::span<const std::int64_t> upper) const {
  std::array<Dimension, kMaxArrayDimensions> layout{};
  std::uint64_t remote = 0;
  std::uint64_t local = 0;
  std::uint64_t remote_stride = 1;
  std::uint64_t local_stride = 1;
  std::uint64_t elements = 1;
  for (std::size_t at = dimensions; at-- != 0;) {
    const Axis axis = upwards(axes[at]);
    const std::int64_t first = count_below(axis, lower[at]);
    const std::int64_t end = count_below(axis, upper[at]);
    if (first >= end) return std::nullopt;
    layout[at] = {static_cast<std::uint64_t>(end - first), axis.step * remote_stride, local_stride};
    remote += (axis.start + first * axis.step - lower[at]) * remote_stride;
    local += first * local_stride;
    remote_stride *= upper[at] - lower[at];
    local_stride *= axis.count;
    elements *= end - first;
  }
  return Share{remote * element_bytes, local * element_bytes,
               Strided(std::span(layout).first(dimensions)), elements * element_bytes};
}

void Selection::mirror(std::byte* data) const {
  for (std::size_t at = 0; at < dimensions; ++at) {
    if (axes[at].step > 0) continue;
    const std::uint64_t run = bytes_from(at);
    const std::uint64_t item = bytes_from(at + 1);
    for (std::byte *begin = data, *end = data + bytes(); begin != end; begin += run) {
      for (std::byte *low = begin, *high = begin + run - item; low < high;
           low += item, high -= item) {
        std::swap_ranges(low, low + item, high);
      }
    }
  }
}

Pieces::Pieces(const Selection& whole, std::uint64_t limit)
    : whole_(whole), done_(whole.bytes() == 0) {
  if (done_) return;
  while (whole.bytes_from(cut_ + 1) > limit) ++cut_;
  indexes_per_piece_ = static_cast<std::int64_t>(limit / whole.bytes_from(cut_ + 1));
}

Selection Pieces::next() {
  Selection piece = whole_;
  for (std::size_t at = 0; at <= cut_; ++at) {
    Axis& axis = piece.axes[at];
    axis.start += position_[at] * axis.step;
    axis.count = at < cut_ ? 1 : std::min(indexes_per_piece_, axis.count - position_[at]);
  }
  if (Axis& row = piece.axes[0]; piece.dimensions == 1 && piece.element_bytes == 1 &&
                                 row.step == 1 && position_[0] + row.count < whole_.axes[0].count) {
    // A segment is read as bytes, from any offset.
    row.count -= (row.start + row.count) % static_cast<std::int64_t>(kUntornBytes);
  }
  // An odometer.
  std::size_t at = cut_;
  for (position_[at] += piece.axes[at].count; position_[at] == whole_.axes[at].count;) {
    done_ = at == 0;
    if (done_) break;
    position_[at] = 0;
    ++position_[--at];
  }
  return piece;
}

}  // namespace farside::services
