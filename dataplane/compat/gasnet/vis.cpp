// GASNet-1's vector, indexed and strided transfers.

#include "compat/gasnet/layouts.hpp"

namespace farside::gasnet {
namespace {

using core::Verb;

Side side_of(const void* address, const std::size_t* strides) {
  return {address, reinterpret_cast<const std::ptrdiff_t*>(strides)};
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

// Defines a transfer's three forms. `start` is an expression that adds it to `handle`.
#define FARSIDE_GASNET_DEFINE_VIS(name, implicit, start, ...)                    \
  gasnet_handle_t gasnet_##name##_nb_bulk(__VA_ARGS__) {                         \
    return with_event(__func__, [=](gasnet_handle_t& handle) { return start; }); \
  }                                                                              \
  void gasnet_##name##_bulk(__VA_ARGS__) {                                       \
    with_event(__func__, [=](gasnet_handle_t& handle) {                          \
      (start).or_throw();                                                        \
      wait(handle);                                                              \
    });                                                                          \
  }                                                                              \
  void gasnet_##name##_nbi_bulk(__VA_ARGS__) {                                   \
    or_die(__func__, [=, &handle = this_thread.implicit()] { return start; });   \
  }

FARSIDE_GASNET_DEFINE_VIS(putv, for_puts,
                          start_lists({handle, Verb::kPut, part_of(dstnode)}, {dstcount, dstlist},
                                      {srccount, srclist}),
                          gasnet_node_t dstnode, size_t dstcount, const gasnet_memvec_t dstlist[],
                          size_t srccount, const gasnet_memvec_t srclist[])

FARSIDE_GASNET_DEFINE_VIS(getv, for_gets,
                          start_lists({handle, Verb::kGet, part_of(srcnode)}, {srccount, srclist},
                                      {dstcount, dstlist}),
                          size_t dstcount, const gasnet_memvec_t dstlist[], gasnet_node_t srcnode,
                          size_t srccount, const gasnet_memvec_t srclist[])

FARSIDE_GASNET_DEFINE_VIS(puti, for_puts,
                          start_lists({handle, Verb::kPut, part_of(dstnode)},
                                      {dstcount, dstlist, dstlen}, {srccount, srclist, srclen}),
                          gasnet_node_t dstnode, size_t dstcount, void* const dstlist[],
                          size_t dstlen, size_t srccount, void* const srclist[], size_t srclen)

FARSIDE_GASNET_DEFINE_VIS(geti, for_gets,
                          start_lists({handle, Verb::kGet, part_of(srcnode)},
                                      {srccount, srclist, srclen}, {dstcount, dstlist, dstlen}),
                          size_t dstcount, void* const dstlist[], size_t dstlen,
                          gasnet_node_t srcnode, size_t srccount, void* const srclist[],
                          size_t srclen)

FARSIDE_GASNET_DEFINE_VIS(puts, for_puts,
                          start_strided({handle, Verb::kPut, part_of(dstnode)},
                                        side_of(dstaddr, dststrides), side_of(srcaddr, srcstrides),
                                        count[0], {count + 1, stridelevels}),
                          gasnet_node_t dstnode, void* dstaddr, const size_t dststrides[],
                          void* srcaddr, const size_t srcstrides[], const size_t count[],
                          size_t stridelevels)

FARSIDE_GASNET_DEFINE_VIS(gets, for_gets,
                          start_strided({handle, Verb::kGet, part_of(srcnode)},
                                        side_of(srcaddr, srcstrides), side_of(dstaddr, dststrides),
                                        count[0], {count + 1, stridelevels}),
                          void* dstaddr, const size_t dststrides[], gasnet_node_t srcnode,
                          void* srcaddr, const size_t srcstrides[], const size_t count[],
                          size_t stridelevels)
