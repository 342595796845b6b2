// Vector, indexed and strided transfers.

#include <gasnet_vis.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <sstream>

#include "compat/gasnet/handles.hpp"

namespace farside::gasnet {
namespace {

using core::Verb;

/// `local_bytes` is how far the layout reaches from `local`.
core::Started start_layout(Verb verb, const core::Place& place, std::byte* local,
                           std::uint64_t local_bytes, const Layout& layout) {
  const std::span buffer(local, local_bytes);
  verb == Verb::kPut ? core::LateFence::after_complete_write() : core::LateFence::before_get();
  const core::Started started = core::transfer(
      place, verb == Verb::kPut ? detail::put_of<std::byte>(buffer) : detail::get_of(buffer),
      layout, core::Completion::kRequest);
  std::atomic_thread_fence(std::memory_order_acq_rel);
  return started;
}

/// An indexed list, as a vector one.
struct Indexed {
  std::size_t count;
  void* const* addresses;
  std::size_t bytes;

  [[nodiscard]] std::size_t size() const { return count; }
  gasnet_memvec_t operator[](std::size_t index) const { return {addresses[index], bytes}; }
};
using Vector = std::span<const gasnet_memvec_t>;

template <class List>
std::uint64_t bytes_in(const List& list) {
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < list.size(); ++index) bytes += list[index].len;
  return bytes;
}

/// `there` is in `node`'s segment.
template <class List>
Status start_lists(gasnet_handle_t& handle, Verb verb, gasnet_node_t node, const List& there,
                   const List& here) {
  const core::Place start = place_of(node, nullptr, 0);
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
    rest.remote_offset = place_of(node, address, bytes).offset;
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
  return add(handle,
             start_layout(verb, start, reinterpret_cast<std::byte*>(lowest), end - lowest,
                          std::span<const Piece>(pieces, count)),
             &storage);
}

/// `dimensions` has the outermost first, and no count of 0.
Status start_dimensions(gasnet_handle_t& handle, Verb verb, gasnet_node_t node, std::byte* there,
                        std::byte* here, std::span<const Dimension> dimensions) {
  if (dimensions.size() > kMaxDimensions) {
    const auto [count, remote_stride, local_stride] = dimensions.front();
    for (std::uint64_t index = 0; index < count; ++index) {
      start_dimensions(handle, verb, node, there + index * remote_stride,
                       here + index * local_stride, dimensions.subspan(1))
          .or_throw();
    }
    return {};
  }
  // Where these wrap, the core's own check of the layout refuses it.
  std::uint64_t remote_reach = 1;
  std::uint64_t local_reach = 1;
  for (const auto& [count, remote_stride, local_stride] : dimensions) {
    remote_reach += (count - 1) * remote_stride;
    local_reach += (count - 1) * local_stride;
  }
  return add(handle, start_layout(verb, place_of(node, there, remote_reach), here, local_reach,
                                  Strided(dimensions)));
}

Status start_strided(gasnet_handle_t& handle, Verb verb, gasnet_node_t node, void* there,
                     const size_t* remote_strides, void* here, const size_t* local_strides,
                     const size_t* counts, std::size_t levels) {
  place_of(node, there, 0);
  if (std::find(counts, counts + levels + 1, 0) != counts + levels + 1) return {};
  std::array<Dimension, kMaxDimensions> few;
  std::vector<Dimension> many(levels < few.size() ? 0 : levels + 1);
  const std::span<Dimension> room = many.empty() ? std::span<Dimension>(few) : many;
  std::size_t first = room.size() - 1;
  room[first] = {counts[0], 1, 1};
  for (std::size_t level = 0; level < levels; ++level) {
    if (counts[level + 1] != 1)
      room[--first] = {counts[level + 1], remote_strides[level], local_strides[level]};
  }
  return start_dimensions(handle, verb, node, static_cast<std::byte*>(there),
                          static_cast<std::byte*>(here), room.subspan(first));
}

template <class List>
void format_list(char* buffer, const List& list) {
  *buffer = '\0';
  for (std::size_t index = 0; index < list.size(); ++index) {
    buffer += std::snprintf(buffer, gasnett_format_memveclist_bufsz(1), "%p+%zu ", list[index].addr,
                            list[index].len);
  }
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

// Defines a transfer's three forms. `start` is an expression that adds it to `handle`.
#define FARSIDE_GASNET_DEFINE_VIS(name, implicit, start, ...)                     \
  gasnet_handle_t gasnet_##name##_nb_bulk(__VA_ARGS__) {                          \
    return with_handle(__func__, [=](gasnet_handle_t& handle) { return start; }); \
  }                                                                               \
  void gasnet_##name##_bulk(__VA_ARGS__) {                                        \
    with_handle(__func__, [=](gasnet_handle_t& handle) {                          \
      (start).or_throw();                                                         \
      wait(handle);                                                               \
    });                                                                           \
  }                                                                               \
  void gasnet_##name##_nbi_bulk(__VA_ARGS__) {                                    \
    or_die(__func__, [=, &handle = this_thread.implicit()] { return start; });    \
  }

FARSIDE_GASNET_DEFINE_VIS(putv, for_puts,
                          start_lists(handle, Verb::kPut, dstnode, Vector(dstlist, dstcount),
                                      Vector(srclist, srccount)),
                          gasnet_node_t dstnode, size_t dstcount, const gasnet_memvec_t dstlist[],
                          size_t srccount, const gasnet_memvec_t srclist[])

FARSIDE_GASNET_DEFINE_VIS(getv, for_gets,
                          start_lists(handle, Verb::kGet, srcnode, Vector(srclist, srccount),
                                      Vector(dstlist, dstcount)),
                          size_t dstcount, const gasnet_memvec_t dstlist[], gasnet_node_t srcnode,
                          size_t srccount, const gasnet_memvec_t srclist[])

FARSIDE_GASNET_DEFINE_VIS(puti, for_puts,
                          start_lists(handle, Verb::kPut, dstnode,
                                      Indexed{dstcount, dstlist, dstlen},
                                      Indexed{srccount, srclist, srclen}),
                          gasnet_node_t dstnode, size_t dstcount, void* const dstlist[],
                          size_t dstlen, size_t srccount, void* const srclist[], size_t srclen)

FARSIDE_GASNET_DEFINE_VIS(geti, for_gets,
                          start_lists(handle, Verb::kGet, srcnode,
                                      Indexed{srccount, srclist, srclen},
                                      Indexed{dstcount, dstlist, dstlen}),
                          size_t dstcount, void* const dstlist[], size_t dstlen,
                          gasnet_node_t srcnode, size_t srccount, void* const srclist[],
                          size_t srclen)

FARSIDE_GASNET_DEFINE_VIS(puts, for_puts,
                          start_strided(handle, Verb::kPut, dstnode, dstaddr, dststrides, srcaddr,
                                        srcstrides, count, stridelevels),
                          gasnet_node_t dstnode, void* dstaddr, const size_t dststrides[],
                          void* srcaddr, const size_t srcstrides[], const size_t count[],
                          size_t stridelevels)

FARSIDE_GASNET_DEFINE_VIS(gets, for_gets,
                          start_strided(handle, Verb::kGet, srcnode, srcaddr, srcstrides, dstaddr,
                                        dststrides, count, stridelevels),
                          void* dstaddr, const size_t dststrides[], gasnet_node_t srcnode,
                          void* srcaddr, const size_t srcstrides[], const size_t count[],
                          size_t stridelevels)

void gasnett_format_memveclist(char* buffer, size_t count, const gasnet_memvec_t list[]) {
  format_list(buffer, Vector(list, count));
}

void gasnett_format_addrlist(char* buffer, size_t count, void* const list[], size_t len) {
  format_list(buffer, Indexed{count, list, len});
}

void gasnett_format_putsgets(char* buffer, void* /*unused*/, gasnet_node_t node, void* dstaddr,
                             const size_t dststrides[], void* srcaddr, const size_t srcstrides[],
                             const size_t count[], size_t stridelevels) {
  std::ostringstream text;
  text << "node " << node << ", to " << dstaddr << " from " << srcaddr << ", " << count[0]
       << " bytes";
  for (std::size_t level = 0; level < stridelevels; ++level) {
    text << ", " << count[level + 1] << " times by " << dststrides[level] << " from "
         << srcstrides[level];
  }
  std::snprintf(buffer, gasnett_format_putsgets_bufsz(stridelevels), "%s", text.str().c_str());
}
