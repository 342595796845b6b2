// The puts and gets that gasnetex_rma.h does not inline.

#include "compat/gasnet/ex/initiation.hpp"
#include "compat/gasnet/transfers.hpp"

namespace farside::gasnet {
namespace {

Reuse reuse_for(const gex_Event_t* lc_opt, int form) {
  if (lc_opt == GEX_EVENT_NOW) return Reuse::kOnReturn;
  if (lc_opt == GEX_EVENT_DEFER) return Reuse::kWhenComplete;
  if (form == FARSIDE_GEX_NB && !names_event(lc_opt)) {
    fail_local_completion("GEX_EVENT_NOW, GEX_EVENT_DEFER or an event's address");
  }
  if (form == FARSIDE_GEX_NBI && lc_opt != GEX_EVENT_GROUP) {
    fail_local_completion("GEX_EVENT_NOW, GEX_EVENT_DEFER or GEX_EVENT_GROUP");
  }
  return Reuse::kWhenSent;
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

gex_Event_t farside_gex_RMA_Put(gex_TM_t tm, gex_Rank_t rank, void* dest, const void* src,
                                size_t nbytes, gex_Event_t* lc_opt, gex_Flags_t flags, int form) {
  static constexpr std::array kCalls{"gex_RMA_PutBlocking", "gex_RMA_PutNB", "gex_RMA_PutNBI"};
  return initiate(kCalls[form], form, &ThisThread::puts, tm, rank, flags,
                  [=](gex_Event_t& event, const core::Region& part) {
                    if (form == FARSIDE_GEX_BLOCKING)
                      return core::wait(start_put(part, dest, src, nbytes));
                    const Status status =
                        add_put(event, part, dest, src, nbytes, reuse_for(lc_opt, form));
                    if (names_event(lc_opt))
                      *lc_opt = event == nullptr ? nullptr : event->operations->sources_leaf();
                    return status;
                  });
}

gex_Event_t farside_gex_RMA_Get(gex_TM_t tm, void* dest, gex_Rank_t rank, const void* src,
                                size_t nbytes, gex_Flags_t flags, int form) {
  static constexpr std::array kCalls{"gex_RMA_GetBlocking", "gex_RMA_GetNB", "gex_RMA_GetNBI"};
  return initiate(kCalls[form], form, &ThisThread::gets, tm, rank, flags,
                  [=](gex_Event_t& event, const core::Region& part) {
                    const core::Started started = start_get(dest, part, src, nbytes);
                    return form == FARSIDE_GEX_BLOCKING ? core::wait(started) : add(event, started);
                  });
}

void farside_gex_refuse_value(size_t nbytes) {
  die("a put or get of a value", core::attempt([=] { fail_value(nbytes); }));
}
