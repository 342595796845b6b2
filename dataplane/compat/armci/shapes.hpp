#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "compat/armci/state.hpp"

// Turns ARMCI's contiguous, strided and vector arguments into the core's transfers.
namespace farside::armci {

/// Up to this size a write is copied out at once even where it need not block. That costs less than
/// having the target confirm it.
inline constexpr std::uint64_t kMaxEagerBytes = 8 * 1024;

/// What a transfer does, whom it is with, and how it completes.
struct Call {
  core::Action action;
  int process;
  bool blocking = true;
  armci_hdl_t* handle = nullptr;

  [[nodiscard]] bool writes() const { return action.verb != core::Verb::kGet; }
  // An element's size is a power of two.
  [[nodiscard]] bool splits_element(std::uint64_t bytes) const {
    return (bytes & (action.element_bytes - 1)) != 0;
  }
  [[nodiscard]] std::uint64_t elements(std::uint64_t bytes) const {
    return bytes >> std::countr_zero(action.element_bytes);
  }

  /// Where threads call at once, every transfer is complete on return. Unless Global Arrays was
  /// built with -DPTHREADS its threads overwrite each other's handles, and it then leaves out
  /// waits.
  [[nodiscard]] core::Completion completion(std::uint64_t bytes) const {
    const bool now = blocking || active->concurrent || (writes() && bytes <= kMaxEagerBytes);
    return now ? core::Completion::kBlocking : core::Completion::kRequest;
  }
};

/// One end of a strided transfer.
struct End {
  std::byte* address;
  const int* strides;

  End(void* start, const int* stride_list)
      : address(static_cast<std::byte*>(start)), strides(stride_list) {}
  /// Item `index` of `level`.
  [[nodiscard]] End at(int level, int index) const {
    return {address + std::ptrdiff_t{index} * strides[level], strides};
  }
};

inline std::uint64_t elements_in(int bytes, const Call& call) {
  if (call.splits_element(checked_count(bytes))) [[unlikely]] {
    throw_error(ErrorCode::kInvalidArgument, bytes, " bytes are no whole number of elements of ",
                call.action.element_bytes, " bytes");
  }
  return call.elements(bytes);
}

/// Hands an operation that is under way to the call's handle.
[[gnu::always_inline]] inline Status conclude(const core::Started& started, const Call& call) {
  if (call.blocking || started.request.was_immediate()) return started.status;
  return track(started.request, call.handle, {});
}

/// `local_bytes` is how far the layout reaches in `local`, and `bytes` how much it moves.
[[gnu::always_inline]] inline core::Started start(const core::Place& place, void* local,
                                                  std::uint64_t local_bytes, const Layout& layout,
                                                  std::uint64_t bytes, const Call& call) {
  const std::span buffer(static_cast<std::byte*>(local), local_bytes);
  const std::span<std::byte> none;
  return core::transfer(place,
                        {call.action, call.writes() ? buffer : none, call.writes() ? none : buffer},
                        layout, call.completion(bytes));
}

[[gnu::always_inline]] inline Status contiguous(void* remote, void* local, int bytes,
                                                const Call& call) {
  if (bytes == 0) {
    check_process(call.process);
    return {};
  }
  const std::uint64_t elements = elements_in(bytes, call);
  const core::Place place = place_of(call.process, remote, bytes);
  if (call.action.verb == core::Verb::kAccumulate) {
    return conclude(start(place, local, bytes, Strided{{elements, 1, 1}}, bytes, call), call);
  }
  const auto copy = [&](std::uint64_t size) {
    return conclude(call.writes() ? core::put(place, local, size, call.completion(size))
                                  : core::get(place, local, size, call.completion(size)),
                    call);
  };
  // A constant size makes the copy one load and one store.
  return bytes == 8 ? copy(8) : copy(bytes);
}

/// For a transfer with the caller's own memory that takes several of the core's, of which one could
/// overwrite what a later one reads. `for_each(visit)` calls `visit(remote, local, bytes)` for each
/// of its pieces.
template <class ForEach>
[[gnu::noinline]] Status through_copy(const Call& original, const ForEach& for_each) {
  const Call call{original.action, original.process};
  std::vector<std::byte> copy;
  for_each([&](void* remote, void* local, int bytes) {
    const std::size_t at = copy.size();
    copy.resize(at + checked_count(bytes));
    if (!call.writes()) return contiguous(remote, copy.data() + at, bytes, call).or_throw();
    std::copy_n(static_cast<std::byte*>(local), bytes, copy.data() + at);
  });
  std::byte* next = copy.data();
  for_each([&](void* remote, void* local, int bytes) {
    std::byte* piece = std::exchange(next, next + bytes);
    if (call.writes()) return contiguous(remote, piece, bytes, call).or_throw();
    std::copy_n(piece, bytes, static_cast<std::byte*>(local));
  });
  return {};
}

/// Does the transfer as one of the core's. Empty, with nothing done, if it cannot be one: it has no
/// bytes, too many levels, or a stride that is negative or splits an element.
[[gnu::always_inline]] inline std::optional<Status> strided_at_once(End remote, End local,
                                                                    const int* count, int levels,
                                                                    const Call& call) {
  if (levels >= static_cast<int>(kMaxDimensions) || count[0] == 0) return std::nullopt;
  std::array<Dimension, kMaxDimensions> dimensions;
  dimensions[levels] = {elements_in(count[0], call), 1, 1};
  // In bytes. Where these wrap, the core's own check of the layout refuses it.
  std::uint64_t moved = count[0];
  std::uint64_t remote_reach = moved;
  std::uint64_t local_reach = moved;
  for (int level = 0; level < levels; ++level) {
    const int strides = remote.strides[level] | local.strides[level];
    if (strides < 0 || call.splits_element(strides)) return std::nullopt;
    const std::uint64_t items = checked_count(count[level + 1]);
    if (items == 0) return std::nullopt;
    dimensions[levels - 1 - level] = {items, call.elements(remote.strides[level]),
                                      call.elements(local.strides[level])};
    moved *= items;
    remote_reach += (items - 1) * remote.strides[level];
    local_reach += (items - 1) * local.strides[level];
  }
  return conclude(
      start(place_of(call.process, remote.address, remote_reach), local.address, local_reach,
            Strided({dimensions.data(), levels + std::size_t{1}}), moved, call),
      call);
}

template <class Visit>
void for_each_strided_piece(End remote, End local, const int* count, int levels,
                            const Visit& visit) {
  if (levels == 0) return visit(remote.address, local.address, count[0]);
  const int top = levels - 1;
  for (int index = 0; index < static_cast<int>(checked_count(count[levels])); ++index) {
    for_each_strided_piece(remote.at(top, index), local.at(top, index), count, top, visit);
  }
}

[[gnu::noinline]] inline Status strided_in_parts(End remote, End local, const int* count,
                                                 int levels, const Call& call) {
  if (checked_count(levels) == 0) return contiguous(remote.address, local.address, count[0], call);
  if (const auto status = strided_at_once(remote, local, count, levels, call)) return *status;
  if (call.process == state().job.rank()) {
    return through_copy(call, [&](const auto& visit) {
      for_each_strided_piece(remote, local, count, levels, visit);
    });
  }
  const int top = levels - 1;
  for (int index = 0; index < static_cast<int>(checked_count(count[levels])); ++index) {
    strided_in_parts(remote.at(top, index), local.at(top, index), count, top, call).or_throw();
  }
  return {};
}

[[gnu::always_inline]] inline Status strided(End remote, End local, const int* count, int levels,
                                             const Call& call) {
  // A matrix's patch is the usual case, and with a constant here its layout is built in place.
  if (levels == 1) {
    if (const auto status = strided_at_once(remote, local, count, 1, call)) return *status;
  }
  // A copy, so that the caller's own stays known to the compiler.
  return strided_in_parts(remote, local, count, levels, Call(call));
}

/// Gathers pieces into vector transfers, each of which stays in one allocation.
class Gatherer {
 public:
  /// No local piece is below `lowest`.
  Gatherer(std::byte* lowest, const Call& call) : lowest_(lowest), call_(call) {}

  Status add(void* remote, void* local, int bytes) {
    const std::uint64_t count = elements_in(bytes, call_);
    const std::uint64_t distance = static_cast<std::byte*>(local) - lowest_;
    // A `Piece` counts whole elements, from the start of the region and from `lowest_`.
    const bool alone = call_.splits_element(reinterpret_cast<std::uintptr_t>(remote) | distance);
    if (alone || !region_.holds(remote, bytes)) {
      if (const Status status = send(); !status.ok()) return status;
      if (alone) return contiguous(remote, local, bytes, call_);
      region_ = region_of(call_.process, remote, bytes);
    }
    pieces_.push_back({call_.elements(region_.offset_of(remote)), call_.elements(distance), count});
    reach_ = std::max(reach_, distance + bytes);
    moved_ += bytes;
    return {};
  }

  Status send() {
    if (pieces_.empty()) return {};
    std::vector<Piece> pieces = std::exchange(pieces_, {});
    const core::Started started =
        start(region_.at(0), lowest_, reach_, pieces, std::exchange(moved_, 0), call_);
    if (started.request.was_immediate()) return started.status;
    return track(started.request, call_.handle, std::move(pieces));
  }

 private:
  std::byte* lowest_;
  const Call& call_;
  core::Region region_;
  std::vector<Piece> pieces_;
  /// In bytes.
  std::uint64_t reach_ = 0;
  std::uint64_t moved_ = 0;
};

/// The least range of addresses that holds some pieces.
struct Hull {
  std::uintptr_t begin = UINTPTR_MAX;
  std::uintptr_t end = 0;

  void add(const void* address, int bytes) {
    begin = std::min(begin, reinterpret_cast<std::uintptr_t>(address));
    end = std::max(end, reinterpret_cast<std::uintptr_t>(address) + checked_count(bytes));
  }
  [[nodiscard]] bool overlaps(const Hull& other) const {
    return begin < other.end && other.begin < end;
  }
};

inline Status vectored(const armci_giov_t* first, int count, const Call& call) {
  check_process(call.process);
  const std::span vectors(first, checked_count(count));
  const auto for_each_piece = [&](const auto& visit) {
    for (const auto& [sources, destinations, bytes, pieces] : vectors) {
      for (std::size_t at = 0; bytes != 0 && at < checked_count(pieces); ++at) {
        call.writes() ? visit(destinations[at], sources[at], bytes)
                      : visit(sources[at], destinations[at], bytes);
      }
    }
  };
  Hull remotes;
  Hull locals;
  for_each_piece([&](void* remote, void* local, int bytes) {
    remotes.add(remote, bytes);
    locals.add(local, bytes);
  });
  if (call.process == active->job.rank() && locals.overlaps(remotes)) {
    return through_copy(call, for_each_piece);
  }
  Gatherer gatherer(reinterpret_cast<std::byte*>(locals.begin), call);
  for_each_piece(
      [&](void* remote, void* local, int bytes) { gatherer.add(remote, local, bytes).or_throw(); });
  return gatherer.send();
}

}  // namespace farside::armci
