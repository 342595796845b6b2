#include "array/array_access.hpp"

#include <map>

#include "array/geometry.hpp"

#include "rma/staged_transfer.hpp"

namespace farside {
namespace {

using core::Completion;
using detail::saturated;
using Strides = std::array<std::uint64_t, kMaxArrayDimensions>;

/// In elements, for a dense row-major array with these extents.
template <class Extent>
Strides dense_strides(std::size_t dimensions, const Extent& extent_of) {
  Strides strides{};
  std::uint64_t stride = 1;
  for (std::size_t at = dimensions; at-- != 0;) {
    strides[at] = stride;
    stride = saturated(stride, extent_of(at));
  }
  return strides;
}

Strides dense_strides(const Patch& patch) {
  return dense_strides(patch.lower.size(), [&](std::size_t at) { return patch.extent(at); });
}

std::uint64_t distance(const Index& from, const Index& to, const Strides& strides) {
  std::uint64_t elements = 0;
  for (std::size_t at = 0; at < from.size(); ++at) elements += (to[at] - from[at]) * strides[at];
  return elements;
}

Strides buffer_strides(const Patch& patch, const Index& buffer_shape, const char* action) {
  if (buffer_shape.size() == 0) return dense_strides(patch);
  bool fits = buffer_shape.size() == patch.lower.size();
  for (std::size_t at = 0; fits && at < buffer_shape.size(); ++at) {
    fits = buffer_shape[at] >= patch.extent(at);
  }
  if (!fits) {
    fail(ErrorCode::kInvalidArgument, action, " of the patch from ", describe(patch.lower),
         " up to ", describe(patch.upper), ", which does not fit a buffer of shape ",
         describe(buffer_shape));
  }
  return dense_strides(buffer_shape.size(), [&](std::size_t at) { return buffer_shape[at]; });
}

std::uint64_t elements_spanned(const Patch& patch, const Strides& strides) {
  if (patch.size() == 0) return 0;
  std::uint64_t elements = 1;
  for (std::size_t at = 0; at < patch.lower.size(); ++at) {
    elements = saturated(patch.extent(at) - 1, strides[at], elements);
  }
  return elements;
}

detail::Transfer from_element(detail::Transfer transfer, std::uint64_t element) {
  const std::uint64_t skip = element * transfer.action.element_bytes;
  if (reads_source(transfer.action.verb)) transfer.source = transfer.source.subspan(skip);
  if (has_result(transfer.action.verb)) transfer.result = transfer.result.subspan(skip);
  return transfer;
}

/// Whether the transfer's buffers overlap what it touches of `patch`. Each owner's share is a
/// transfer of its own, so one could overwrite what another has yet to read.
bool overlaps_patch(const detail::ArrayHandle& array, const Patch& patch,
                    const detail::Transfer& transfer, std::uint64_t local_bytes) {
  const Bytes mapped = SegmentTable::find(array.key, "an array's use").mapping->bytes();
  if (local_bytes == 0 || !overlaps_target(transfer, local_bytes, mapped.data(), mapped.size()))
      [[likely]] {
    return false;
  }
  const std::uint64_t unit = transfer.action.element_bytes;
  bool found = false;
  for_each_owner(*array.distribution, patch, [&](int rank, const Patch& block, const Patch& part) {
    const detail::Window* window =
        detail::find_window(array.key, detail::job_rank_in(array.key, rank));
    if (window == nullptr || window->base == nullptr) return;
    const Strides strides = dense_strides(block);
    found |= overlaps_target(transfer, local_bytes,
                             window->base + distance(block.lower, part.lower, strides) * unit,
                             elements_spanned(part, strides) * unit);
  });
  return found;
}

/// The elements of `part` that lie a multiple of `steps` from `origin`, counted in those steps.
Patch in_steps(const Patch& part, const Index& origin, const Strides& steps) {
  Patch counted = part;
  for (std::size_t at = 0; at < origin.size(); ++at) {
    const auto step = static_cast<std::int64_t>(steps[at]);
    for (std::int64_t* bound : {&counted.lower[at], &counted.upper[at]}) {
      *bound -= origin[at];
      if (step != 1) *bound = (*bound + step - 1) / step;
    }
  }
  return counted;
}

Strided layout_of(const Patch& patch, const Strides& remote, const Strides& local) {
  std::array<Dimension, kMaxArrayDimensions> dimensions{};
  for (std::size_t at = 0; at < patch.lower.size(); ++at) {
    dimensions[at] = {static_cast<std::uint64_t>(patch.extent(at)), remote[at], local[at]};
  }
  return Strided(std::span(dimensions).first(patch.lower.size()));
}

}  // namespace

template <class ForOwners>
void ArrayAccess::run(std::uint64_t key, Requests* requests, const ForOwners& for_owners) {
  std::vector<RemoteMemory::Issued> remote;
  const auto start = [&](int rank, std::uint64_t offset, const detail::Transfer& transfer,
                         const Layout& layout) {
    const RemoteMemory::Issued issued = layouts_.start(
        {key, offset, detail::job_rank_in(key, rank)}, transfer, layout, requests != nullptr);
    if (issued.operation.queue != nullptr) remote.push_back(issued);
  };
  if (network_ != nullptr) for_owners(false, start);
  // A result is waited for below; what has none may stay to be coalesced.
  if (requests == nullptr && !remote.empty() && remote.front().borrows_to_the_end)
    network_->send_coalesced();
  for_owners(true, start);
  for (const RemoteMemory::Issued& issued : remote) {
    const Request request = memory_.conclude(
        issued, requests == nullptr ? Completion::kBlocking : Completion::kRequest);
    if (requests != nullptr) requests->add(request);
  }
}

void ArrayAccess::transfer_patch(const detail::ArrayHandle& array, const Patch& patch,
                                 const detail::Transfer& transfer, const Index& buffer_shape,
                                 Requests* requests) {
  const char* action = LayoutMemory::name_of(transfer.action.verb);
  SegmentTable::check_live(array.key, action);
  check_patch(*array.distribution, patch, action);
  transfer_steps<false>(array, patch, {1, 1, 1, 1}, buffer_strides(patch, buffer_shape, action),
                        transfer, requests);
}

void ArrayAccess::transfer_slices(const detail::ArrayHandle& array,
                                  std::span<const detail::Slice> slices,
                                  const detail::Transfer& transfer, Requests* requests) {
  const char* action = LayoutMemory::name_of(transfer.action.verb);
  SegmentTable::check_live(array.key, action);
  Patch patch{array.distribution->shape(), array.distribution->shape()};
  Strides steps{};
  Strides local{};
  for (std::size_t at = 0; at < patch.lower.size(); ++at) {
    const auto& [start, count, step, local_stride] = slices[at];
    steps[at] = count > 1 ? step : 1;
    local[at] = local_stride;
    patch.lower[at] = start;
    patch.upper[at] = count == 0 ? start : start + (count - 1) * step + 1;
  }
  check_patch(*array.distribution, patch, action);
  transfer_steps<true>(array, patch, steps, local, transfer, requests);
}

template <bool Stepped>
void ArrayAccess::transfer_steps(const detail::ArrayHandle& array, const Patch& patch,
                                 const Strides& steps, const Strides& local,
                                 const detail::Transfer& transfer, Requests* requests) {
  const std::uint64_t unit = transfer.action.element_bytes;
  const auto counted = [&](const Patch& part) -> std::conditional_t<Stepped, Patch, const Patch&> {
    if constexpr (Stepped) {
      return in_steps(part, patch.lower, steps);
    } else {
      return part;  // NOLINT(bugprone-return-const-ref-from-parameter): no caller gives a temporary
    }
  };
  const Patch& chosen = counted(patch);
  const std::uint64_t local_bytes = saturated(elements_spanned(chosen, local), unit);
  LayoutMemory::check_local(transfer, local_bytes);
  if (overlaps_patch(array, patch, transfer, local_bytes)) [[unlikely]] {
    StagedTransfer staged(transfer, Cursor(layout_of(chosen, local, local), 0, unit));
    transfer_steps<Stepped>(array, patch, steps, dense_strides(chosen), staged.dense(), nullptr);
    return staged.deliver();
  }

  run(array.key, requests, [&](bool on_node, const auto& start) {
    for_each_owner(*array.distribution, patch,
                   [&](int rank, const Patch& block, const Patch& part) {
                     if (is_local(array.key, rank) != on_node) return;
                     const Patch& share = counted(part);
                     if (Stepped && share.size() == 0) return;
                     Strides remote = dense_strides(block);
                     const std::uint64_t origin = distance(block.lower, patch.lower, remote);
                     for (std::size_t at = 0; Stepped && at < remote.size(); ++at)
                       remote[at] *= steps[at];
                     start(rank, (origin + distance(chosen.lower, share.lower, remote)) * unit,
                           from_element(transfer, distance(chosen.lower, share.lower, local)),
                           layout_of(share, remote, local));
                   });
  });
}

void ArrayAccess::transfer_elements(const detail::ArrayHandle& array,
                                    std::span<const Index> indexes,
                                    const detail::Transfer& transfer) {
  const char* action = has_result(transfer.action.verb) ? "gather" : "scatter";
  SegmentTable::check_live(array.key, action);
  const std::uint64_t unit = transfer.action.element_bytes;
  LayoutMemory::check_local(transfer, indexes.size() * unit);
  const Bytes mapped = SegmentTable::find(array.key, action).mapping->bytes();
  if (!indexes.empty() &&
      overlaps_target(transfer, indexes.size() * unit, mapped.data(), mapped.size())) {
    StagedTransfer staged(transfer, Cursor(Strided{{indexes.size(), 1, 1}}, 0, unit));
    transfer_elements(array, indexes, staged.dense());
    return staged.deliver();
  }

  struct Share {
    Patch block;
    Strides strides;
    std::vector<Piece> pieces;
  };
  std::map<int, Share> shares;
  for (std::size_t at = 0; at < indexes.size(); ++at) {
    check_index(*array.distribution, indexes[at], action);
    const auto [entry, is_new] = shares.try_emplace(array.distribution->owner_of(indexes[at]));
    Share& share = entry->second;
    if (is_new) {
      share.block = array.distribution->block_of(entry->first);
      share.strides = dense_strides(share.block);
    }
    share.pieces.push_back({distance(share.block.lower, indexes[at], share.strides), at, 1});
  }
  run(array.key, nullptr, [&](bool on_node, const auto& start) {
    for (const auto& [rank, share] : shares) {
      if (is_local(array.key, rank) == on_node) start(rank, 0, transfer, share.pieces);
    }
  });
}

}  // namespace farside
