// The calls that describe a vector, indexed or strided transfer's arguments.

#include <sstream>

#include "compat/gasnet/layouts.hpp"

namespace farside::gasnet {
namespace {

void format_list(char* buffer, const List& list) {
  *buffer = '\0';
  for (std::size_t index = 0; index < list.size(); ++index) {
    buffer += std::snprintf(buffer, gasnett_format_memveclist_bufsz(1), "%p+%zu ", list[index].addr,
                            list[index].len);
  }
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside::gasnet;

void gasnett_format_memveclist(char* buffer, size_t count, const gex_Memvec_t list[]) {
  format_list(buffer, {count, list});
}

void gasnett_format_addrlist(char* buffer, size_t count, void* const list[], size_t len) {
  format_list(buffer, {count, list, len});
}

void gasnett_format_putsgets(char* buffer, void* /*unused*/, gex_TM_t /*tm*/, gex_Rank_t rank,
                             void* dstaddr, const ptrdiff_t dststrides[], void* srcaddr,
                             const ptrdiff_t srcstrides[], size_t elemsz, const size_t count[],
                             size_t stridelevels) {
  std::ostringstream text;
  text << "rank " << rank << ", to " << dstaddr << " from " << srcaddr << ", " << elemsz
       << " bytes";
  for (std::size_t level = 0; level < stridelevels; ++level) {
    text << ", " << count[level] << " times by " << dststrides[level] << " from "
         << srcstrides[level];
  }
  std::snprintf(buffer, gasnett_format_putsgets_bufsz(stridelevels), "%s", text.str().c_str());
}
