// GASNet-1's vector, indexed and strided transfers.

#include <sstream>

#include "compat/gasnet/layouts.hpp"

namespace farside::gasnet {
namespace {

using core::Verb;

Side side_of(const void* address, const std::size_t* strides) {
  return {address, reinterpret_cast<const std::ptrdiff_t*>(strides)};
}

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

void gasnett_format_memveclist(char* buffer, size_t count, const gasnet_memvec_t list[]) {
  format_list(buffer, {count, list});
}

void gasnett_format_addrlist(char* buffer, size_t count, void* const list[], size_t len) {
  format_list(buffer, {count, list, len});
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
