#include "compat/gasnet/layouts.hpp"

#include <algorithm>
#include <atomic>

namespace farside::gasnet {
namespace {

/// `local_bytes` is how far the layout reaches from `local`. The event takes over `pieces`.
Status start_layout(const Movement& movement, const core::Place& place, std::uintptr_t local,
                    std::uint64_t local_bytes, const Layout& layout,
                    std::vector<std::byte>* pieces = nullptr) {
  const std::span buffer(reinterpret_cast<std::byte*>(local), local_bytes);
  const bool puts = movement.verb == core::Verb::kPut;
  if (!puts) farside_gex_before_read();
  const core::Started started =
      core::transfer(place, puts ? detail::put_of<std::byte>(buffer) : detail::get_of(buffer),
                     layout, core::Completion::kRequest);
  if (puts) farside_gex_after_write();
  std::atomic_thread_fence(std::memory_order_acquire);
  if (movement.tracks_source && !started.request.was_immediate()) {
    Operations::of(movement.event).add_source(started.request).or_throw();
  }
  return add(movement.event, started, pieces);
}

std::uint64_t bytes_in(const List& list) {
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < list.size(); ++index) bytes += list[index].len;
  return bytes;
}

/// A strided transfer whose remote strides are not negative. A local stride wraps where it is.
struct Box {
  std::uintptr_t there;
  std::uintptr_t here;
  /// The outermost first, with no count of 0. The last is an element's bytes.
  std::span<const Dimension> dimensions;

  [[nodiscard]] Box inner(std::uint64_t index) const {
    const Dimension& outer = dimensions.front();
    return {there + index * outer.remote_stride, here + index * outer.local_stride,
            dimensions.subspan(1)};
  }
};

bool is_reflected(const Dimension& dimension) {
  return static_cast<std::int64_t>(dimension.local_stride) < 0;
}

/// The core's strides cannot be negative, so a box that is reflected goes as lists of its elements.
class ReflectedTransfer {
 public:
  ReflectedTransfer(const Movement& movement, const Box& box)
      : movement_(movement), element_bytes_(box.dimensions.back().count) {
    add_elements(box);
    send();
  }

 private:
  static constexpr std::size_t kMaxElements = 4096;

  void add_elements(const Box& box) {
    if (box.dimensions.size() > 1) {
      for (std::uint64_t index = 0; index < box.dimensions.front().count; ++index)
        add_elements(box.inner(index));
      return;
    }
    there_.push_back(reinterpret_cast<void*>(box.there));
    here_.push_back(reinterpret_cast<void*>(box.here));
    if (there_.size() == kMaxElements) send();
  }

  void send() {
    start_lists(movement_, {there_.size(), there_.data(), element_bytes_},
                {here_.size(), here_.data(), element_bytes_})
        .or_throw();
    there_.clear();
    here_.clear();
  }

  const Movement& movement_;
  std::size_t element_bytes_;
  std::vector<void*> there_;
  std::vector<void*> here_;
};

Status start_box(const Movement& movement, const Box& box) {
  std::uint64_t remote_reach = 1;
  // Where this wraps, the core's own check of the layout refuses it.
  std::uint64_t local_reach = 1;
  for (const auto& [count, remote_stride, local_stride] : box.dimensions) {
    remote_reach = detail::saturated(count - 1, remote_stride, remote_reach);
    local_reach += (count - 1) * local_stride;
  }
  const core::Place place =
      place_of(movement.part, reinterpret_cast<void*>(box.there), remote_reach);
  if (std::ranges::any_of(box.dimensions, is_reflected)) {
    const ReflectedTransfer transfer(movement, box);
    return {};
  }
  if (box.dimensions.size() <= kMaxDimensions) {
    return start_layout(movement, place, box.here, local_reach, Strided(box.dimensions));
  }
  for (std::uint64_t index = 0; index < box.dimensions.front().count; ++index) {
    start_box(movement, box.inner(index)).or_throw();
  }
  return {};
}

}  // namespace

[[gnu::noinline]] void copy_planes(Side to, Side from, std::size_t row_bytes,
                                   std::span<const std::size_t> counts) {
  const std::size_t outer = counts.size() - 1;
  const auto moved = [outer](Side side, std::size_t index) {
    return Side{static_cast<const std::byte*>(side.address) + index * side.strides[outer],
                side.strides};
  };
  for (std::size_t index = 0; index < counts[outer]; ++index) {
    copy_levels(moved(to, index), moved(from, index), row_bytes, counts.first(outer));
  }
}

[[gnu::noinline]] Status start_lists(const Movement& movement, const List& there,
                                     const List& here) {
  if (bytes_in(there) != bytes_in(here)) {
    throw_error(ErrorCode::kInvalidArgument, "the remote list has ", bytes_in(there),
                " bytes, and the local one ", bytes_in(here));
  }
  std::uintptr_t lowest = UINTPTR_MAX;
  std::uintptr_t end = 0;
  for (std::size_t index = 0; index < here.size(); ++index) {
    if (const auto [address, bytes] = here[index]; bytes != 0) {
      lowest = std::min(lowest, reinterpret_cast<std::uintptr_t>(address));
      end = std::max(end, reinterpret_cast<std::uintptr_t>(address) + bytes);
    }
  }
  if (end == 0) return {};

  // A piece ends where an entry of either list does.
  std::vector<std::byte> storage((there.size() + here.size()) * sizeof(Piece));
  auto* const pieces = reinterpret_cast<Piece*>(storage.data());
  std::size_t count = 0;
  std::size_t next_here = 0;
  Piece rest{.count = 0};
  for (std::size_t index = 0; index < there.size(); ++index) {
    auto [address, bytes] = there[index];
    rest.remote_offset = place_of(movement.part, address, bytes).offset;
    while (bytes != 0) {
      for (; rest.count == 0; ++next_here) {
        rest.local_offset = reinterpret_cast<std::uintptr_t>(here[next_here].addr) - lowest;
        rest.count = here[next_here].len;
      }
      const std::uint64_t taken = std::min(bytes, rest.count);
      std::construct_at(pieces + count++, Piece{rest.remote_offset, rest.local_offset, taken});
      rest = {rest.remote_offset + taken, rest.local_offset + taken, rest.count - taken};
      bytes -= taken;
    }
  }
  return start_layout(movement, movement.part.at(0), lowest, end - lowest,
                      std::span<const Piece>(pieces, count), &storage);
}

[[gnu::noinline]] Status start_any_strided(const Movement& movement, Side there, Side here,
                                           std::size_t element_bytes,
                                           std::span<const std::size_t> counts) {
  if (element_bytes == 0 || std::ranges::find(counts, 0) != counts.end()) return {};
  std::array<Dimension, kMaxDimensions> few;
  std::vector<Dimension> many(counts.size() < few.size() ? 0 : counts.size() + 1);
  const std::span<Dimension> room = many.empty() ? std::span<Dimension>(few) : many;
  Box box{reinterpret_cast<std::uintptr_t>(there.address),
          reinterpret_cast<std::uintptr_t>(here.address)};
  std::size_t first = room.size() - 1;
  room[first] = {element_bytes, 1, 1};
  for (std::size_t level = 0; level < counts.size(); ++level) {
    if (counts[level] == 1) continue;
    auto& [count, remote_stride, local_stride] =
        room[--first] = {counts[level], static_cast<std::uint64_t>(there.strides[level]),
                         static_cast<std::uint64_t>(here.strides[level])};
    if (there.strides[level] >= 0) continue;
    // Both sides are walked from their other end.
    box.there += (count - 1) * std::exchange(remote_stride, -remote_stride);
    box.here += (count - 1) * std::exchange(local_stride, -local_stride);
  }
  box.dimensions = room.subspan(first);
  return start_box(movement, box);
}

}  // namespace farside::gasnet
