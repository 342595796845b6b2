#pragma once

#include <gasnet_vis.h>

#include "compat/gasnet/events.hpp"

// What the vector, indexed and strided transfers of both interfaces share.
#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// A transfer, but for its layout.
struct Movement {
  /// The event that it joins.
  gex_Event_t& event;
  core::Verb verb;
  const core::Region& part;
  /// Whether the event's sources leaf must tell of it.
  bool tracks_source = false;
};

/// A vector list of either interface, or an indexed one.
class List {
 public:
  List(std::size_t count, const gasnet_memvec_t* entries) : count_(count), vector_(entries) {}
  List(std::size_t count, const gex_Memvec_t* entries) : count_(count), vector_(entries) {}
  List(std::size_t count, void* const* addresses, std::size_t bytes)
      : count_(count), addresses_(addresses), bytes_(bytes) {}

  [[nodiscard]] std::size_t size() const { return count_; }
  gasnet_memvec_t operator[](std::size_t index) const {
    static_assert(sizeof(gasnet_memvec_t) == sizeof(gex_Memvec_t));
    if (vector_ == nullptr) return {addresses_[index], bytes_};
    gasnet_memvec_t entry;
    std::memcpy(&entry, static_cast<const std::byte*>(vector_) + index * sizeof entry,
                sizeof entry);
    return entry;
  }

 private:
  std::size_t count_;
  const void* vector_ = nullptr;
  void* const* addresses_ = nullptr;
  std::size_t bytes_ = 0;
};

/// `there` is in the segment.
Status start_lists(const Movement& movement, const List& there, const List& here);

/// One side of a strided transfer.
struct Side {
  const void* address;
  /// In bytes, one for each level, the innermost first.
  const std::ptrdiff_t* strides;
};
Status start_any_strided(const Movement& movement, Side there, Side here, std::size_t element_bytes,
                         std::span<const std::size_t> counts);

/// `copy_levels` for two levels or more.
void copy_planes(Side to, Side from, std::size_t row_bytes, std::span<const std::size_t> counts);

/// Both sides are this process's, apart from each other, and have no negative stride.
inline void copy_levels(Side to, Side from, std::size_t row_bytes,
                        std::span<const std::size_t> counts) {
  if (counts.size() > 1) return copy_planes(to, from, row_bytes, counts);
  core::copy_rows(const_cast<void*>(to.address), to.strides[0], from.address, from.strides[0],
                  row_bytes, counts[0]);
}

/// Does a strided transfer within the neighbourhood, where setting up the core's walk would take as
/// long as copying a small patch. False, with nothing done, for all but plain cases.
[[gnu::always_inline]] inline bool copy_directly(const core::Region& part, bool puts, Side there,
                                                 Side here, std::size_t row_bytes,
                                                 std::span<const std::size_t> counts) {
  // The core joins rows that lie side by side.
  if (part.direct == nullptr || farside_gex_thread.restrictions != 0 ||
      counts.size() - 1 >= kMaxDimensions ||
      (std::cmp_equal(there.strides[0], row_bytes) && std::cmp_equal(here.strides[0], row_bytes))) {
    return false;
  }
  std::uint64_t remote_reach = row_bytes;
  std::uint64_t local_reach = row_bytes;
  std::uint64_t bytes = row_bytes;
  std::uint64_t all_numbers = row_bytes - 1;
  for (std::size_t level = 0; level < counts.size(); ++level) {
    remote_reach += (counts[level] - 1) * there.strides[level];
    local_reach += (counts[level] - 1) * here.strides[level];
    bytes *= counts[level];
    all_numbers |= (counts[level] - 1) | there.strides[level] | here.strides[level];
  }
  // Numbers below 2^30 have not made the reaches wrap.
  if (all_numbers >> 30 != 0 || !part.holds(there.address, remote_reach)) return false;
  there.address = part.direct + part.offset_of(there.address);
  const std::uintptr_t distance = reinterpret_cast<std::uintptr_t>(here.address) -
                                  reinterpret_cast<std::uintptr_t>(there.address);
  if (distance < remote_reach || -distance < local_reach) return false;
  if (!puts) farside_gex_before_read();
  copy_levels(puts ? there : here, puts ? here : there, row_bytes, counts);
  puts ? farside_gex_after_write() : std::atomic_thread_fence(std::memory_order_acquire);
  farside_gex_count(puts ? &farside_gex_thread.puts : &farside_gex_thread.gets, bytes);
  return true;
}

[[gnu::always_inline]] inline Status start_strided(const Movement& movement, Side there, Side here,
                                                   std::size_t element_bytes,
                                                   std::span<const std::size_t> counts) {
  if (copy_directly(movement.part, movement.verb == core::Verb::kPut, there, here, element_bytes,
                    counts))
    return {};
  return start_any_strided(movement, there, here, element_bytes, counts);
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
