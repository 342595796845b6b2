#pragma once

#include <algorithm>
#include <array>

#include "compat/armci/moves.hpp"

// Turns ARMCI's contiguous, strided and vector arguments into Farside's transfers, for any `Move`.
namespace farside::armci {

/// Up to this size a write is copied out at once even where it need not block. That costs less than
/// having the target confirm it.
inline constexpr std::uint64_t kMaxEagerBytes = 8 * 1024;

/// Whom a transfer is with, and how it completes.
struct Call {
  int process;
  bool blocking = true;
  armci_hdl_t* handle = nullptr;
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

template <class Move>
constexpr std::size_t kUnit = sizeof(typename Move::Element);

template <class Move>
std::uint64_t elements_in(int bytes) {
  if (checked_count(bytes) % kUnit<Move> != 0) [[unlikely]] {
    fail(ErrorCode::kInvalidArgument, bytes, " bytes are no whole number of elements of ",
         kUnit<Move>, " bytes");
  }
  return bytes / kUnit<Move>;
}

template <class Move>
std::span<typename Move::Element> buffer_at(void* address, std::uint64_t elements) {
  return {static_cast<typename Move::Element*>(address), elements};
}

/// Where threads call at once, every transfer is complete on return. Unless Global Arrays was built
/// with -DPTHREADS its threads overwrite each other's handles, and it then leaves out waits.
template <class Move>
bool completes_now(const Call& call, std::uint64_t elements) {
  return call.blocking || active->concurrent ||
         (Move::kWrites && elements * kUnit<Move> <= kMaxEagerBytes);
}

inline void track_unless_done(Request request, const Call& call, std::vector<Piece> borrowed = {}) {
  if (!request.was_immediate()) track(request, call.handle, std::move(borrowed));
}

template <class Move>
[[gnu::always_inline]] inline void contiguous(const Move& move, void* remote, void* local,
                                              int bytes, const Call& call) {
  if (bytes == 0) return check_process(call.process);
  const std::uint64_t elements = elements_in<Move>(bytes);
  const auto place = place_of<typename Move::Element>(call.process, remote, bytes);
  // A constant size makes the copy one load and one store.
  if (kUnit<Move> == 1 && bytes == 8 && call.blocking)
    return move.whole(place, buffer_at<Move>(local, 8));
  if (completes_now<Move>(call, elements)) {
    return move.whole(place, buffer_at<Move>(local, elements));
  }
  track_unless_done(move.start(place, buffer_at<Move>(local, elements), Strided{{elements, 1, 1}}),
                    call);
}

/// For a transfer with the caller's own memory that takes several of Farside's, of which one could
/// overwrite what a later one reads. `for_each(visit)` calls `visit(remote, local, bytes)` for each
/// of its pieces.
template <class Move, class ForEach>
[[gnu::noinline]] void through_copy(const Move& move, int process, const ForEach& for_each) {
  std::vector<std::byte> copy;
  for_each([&](void* remote, void* local, int bytes) {
    const std::size_t at = copy.size();
    copy.resize(at + checked_count(bytes));
    if (!Move::kWrites) return contiguous(move, remote, copy.data() + at, bytes, {process});
    std::copy_n(static_cast<std::byte*>(local), bytes, copy.data() + at);
  });
  std::byte* next = copy.data();
  for_each([&](void* remote, void* local, int bytes) {
    std::byte* piece = std::exchange(next, next + bytes);
    if (Move::kWrites) return contiguous(move, remote, piece, bytes, {process});
    std::copy_n(piece, bytes, static_cast<std::byte*>(local));
  });
}

/// Does the transfer as one of Farside's. False, with nothing done, if it cannot be one: it has no
/// bytes, too many levels, or a stride that is negative or splits an element.
template <class Move>
[[gnu::always_inline]] inline bool strided_at_once(const Move& move, End remote, End local,
                                                   const int* count, int levels, const Call& call) {
  if (levels >= static_cast<int>(kMaxDimensions) || count[0] == 0) return false;
  const std::uint64_t row = elements_in<Move>(count[0]);
  std::array<Dimension, kMaxDimensions> dimensions;
  dimensions[levels] = {row, 1, 1};
  std::uint64_t moved = row;
  // Where these wrap, Farside's own check of the layout refuses it.
  std::uint64_t remote_reach = row;
  std::uint64_t local_reach = row;
  for (int level = 0; level < levels; ++level) {
    const int strides = remote.strides[level] | local.strides[level];
    if (strides < 0 || strides % kUnit<Move> != 0) return false;
    const Dimension& added = dimensions[levels - 1 - level] = {checked_count(count[level + 1]),
                                                               remote.strides[level] / kUnit<Move>,
                                                               local.strides[level] / kUnit<Move>};
    if (added.count == 0) return false;
    moved *= added.count;
    remote_reach += (added.count - 1) * added.remote_stride;
    local_reach += (added.count - 1) * added.local_stride;
  }
  const auto place =
      place_of<typename Move::Element>(call.process, remote.address, remote_reach * kUnit<Move>);
  const auto buffer = buffer_at<Move>(local.address, local_reach);
  const Strided layout({dimensions.data(), levels + std::size_t{1}});
  completes_now<Move>(call, moved) ? move.now(place, buffer, layout)
                                   : track_unless_done(move.start(place, buffer, layout), call);
  return true;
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

template <class Move>
[[gnu::noinline]] void strided_in_parts(const Move& move, End remote, End local, const int* count,
                                        int levels, const Call& call) {
  if (checked_count(levels) == 0)
    return contiguous(move, remote.address, local.address, count[0], call);
  if (strided_at_once(move, remote, local, count, levels, call)) return;
  if (call.process == state().job.rank()) {
    return through_copy(move, call.process, [&](const auto& visit) {
      for_each_strided_piece(remote, local, count, levels, visit);
    });
  }
  const int top = levels - 1;
  for (int index = 0; index < static_cast<int>(checked_count(count[levels])); ++index) {
    strided_in_parts(move, remote.at(top, index), local.at(top, index), count, top, call);
  }
}

template <class Move>
[[gnu::always_inline]] inline void strided(const Move& move, End remote, End local,
                                           const int* count, int levels, const Call& call) {
  // A matrix's patch is the usual case, and with a constant here its layout is built in place.
  if (levels == 1 && strided_at_once(move, remote, local, count, 1, call)) return;
  strided_in_parts(move, remote, local, count, levels, call);
}

/// Gathers pieces into vector transfers, each of which stays in one allocation.
template <class Move>
class Gatherer {
 public:
  /// No local piece is below `lowest`.
  Gatherer(const Move& move, std::byte* lowest, const Call& call)
      : move_(move), lowest_(lowest), call_(call) {}

  void add(void* remote, void* local, int bytes) {
    const std::uint64_t count = elements_in<Move>(bytes);
    const std::uint64_t distance = static_cast<std::byte*>(local) - lowest_;
    // A `Piece` counts whole elements, from the start of the region and from `lowest_`.
    if ((reinterpret_cast<std::uintptr_t>(remote) | distance) % kUnit<Move> != 0) {
      send();
      return contiguous(move_, remote, local, bytes, call_);
    }
    if (!region_.holds(remote, bytes)) {
      send();
      region_ = region_of(call_.process, remote, bytes);
    }
    pieces_.push_back({region_.offset_of(remote) / kUnit<Move>, distance / kUnit<Move>, count});
    reach_ = std::max(reach_, distance / kUnit<Move> + count);
    moved_ += count;
  }

  void send() {
    if (pieces_.empty()) return;
    std::vector<Piece> pieces = std::exchange(pieces_, {});
    const auto place = region_.at<typename Move::Element>(0);
    const auto buffer = buffer_at<Move>(lowest_, reach_);
    if (completes_now<Move>(call_, std::exchange(moved_, 0)))
      return move_.now(place, buffer, pieces);
    const Request request = move_.start(place, buffer, pieces);
    track_unless_done(request, call_, std::move(pieces));
  }

 private:
  const Move& move_;
  std::byte* lowest_;
  const Call& call_;
  Region region_;
  std::vector<Piece> pieces_;
  std::uint64_t reach_ = 0;
  std::uint64_t moved_ = 0;
};

/// Calls `visit(remote, local, bytes)` for each piece that has any.
template <class Move, class Visit>
void for_each_piece(std::span<const armci_giov_t> vectors, const Visit& visit) {
  for (const auto& [sources, destinations, bytes, count] : vectors) {
    for (std::size_t at = 0; bytes != 0 && at < checked_count(count); ++at) {
      Move::kWrites ? visit(destinations[at], sources[at], bytes)
                    : visit(sources[at], destinations[at], bytes);
    }
  }
}

/// The least range of addresses that holds some pieces.
struct Hull {
  std::uintptr_t begin = UINTPTR_MAX;
  std::uintptr_t end = 0;

  void add(const void* address, int bytes) {
    begin = std::min(begin, reinterpret_cast<std::uintptr_t>(address));
    end = std::max(end, reinterpret_cast<std::uintptr_t>(address) + checked_count(bytes));
  }
  [[nodiscard]] bool meets(const Hull& other) const {
    return begin < other.end && other.begin < end;
  }
};

template <class Move>
void vectored(const Move& move, const armci_giov_t* first, int count, const Call& call) {
  check_process(call.process);
  const std::span vectors(first, checked_count(count));
  Hull remotes;
  Hull locals;
  for_each_piece<Move>(vectors, [&](void* remote, void* local, int bytes) {
    remotes.add(remote, bytes);
    locals.add(local, bytes);
  });
  if (call.process == active->job.rank() && locals.meets(remotes)) {
    return through_copy(move, call.process,
                        [&](const auto& visit) { for_each_piece<Move>(vectors, visit); });
  }
  Gatherer gatherer(move, reinterpret_cast<std::byte*>(locals.begin), call);
  for_each_piece<Move>(
      vectors, [&](void* remote, void* local, int bytes) { gatherer.add(remote, local, bytes); });
  gatherer.send();
}

}  // namespace farside::armci
