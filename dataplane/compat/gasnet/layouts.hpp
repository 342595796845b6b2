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
Status start_strided(const Movement& movement, Side there, Side here, std::size_t element_bytes,
                     std::span<const std::size_t> counts);

}  // namespace farside::gasnet
#pragma GCC visibility pop
