#pragma once

#include "compat/gasnet/events.hpp"
#include "compat/gasnet/ex/teams.hpp"

// What GASNet-EX's puts, gets and atomics share: their flags, and their three forms.
#pragma GCC visibility push(hidden)
namespace farside::gasnet {

inline void check_no_offsets(gex_Flags_t flags) {
  if ((flags & (GEX_FLAG_SELF_SEG_OFFSET | GEX_FLAG_PEER_SEG_OFFSET)) != 0) [[unlikely]] {
    throw_error(ErrorCode::kInvalidArgument,
                "the SEG_OFFSET flags are not supported, here as in GASNet; give addresses");
  }
}

/// Whether a call with `flags` is to start nothing.
inline bool declines(const core::Region& part, gex_Flags_t flags) {
  check_no_offsets(flags);
  bool room = true;
  if ((flags & GEX_FLAG_IMMEDIATE) != 0) core::has_room(part.rank, room).or_throw();
  return !room;
}

/// The body of a call of `form` on the segment of `rank`. `start(event, part)` starts its operation
/// as one of `event`'s. The result is `GEX_EVENT_NO_OP`, or else null unless the form has an event.
template <class Start>
[[gnu::always_inline]] inline gex_Event_t initiate(const char* call, int form,
                                                   gex_Event_t ThisThread::*category, gex_TM_t tm,
                                                   gex_Rank_t rank, gex_Flags_t flags,
                                                   const Start& start) {
  return with_event(call, [&](gex_Event_t& event) {
    const core::Region& part = segment_at(location_of(tm, rank));
    if (declines(part, flags)) [[unlikely]] {
      event = GEX_EVENT_NO_OP;
      return;
    }
    start(form == FARSIDE_GEX_NBI ? this_thread.implicit(category) : event, part).or_throw();
    if (form == FARSIDE_GEX_BLOCKING) wait(event);
  });
}

/// Whether `lc_opt` points to an event, and is none of the constants.
inline bool names_event(const gex_Event_t* lc_opt) {
  return reinterpret_cast<std::uintptr_t>(lc_opt) >
         reinterpret_cast<std::uintptr_t>(GEX_EVENT_GROUP);
}

/// `allowed` lists the options that the call takes.
[[noreturn]] inline void fail_local_completion(const char* allowed) {
  throw_error(ErrorCode::kInvalidArgument, "this call's lc_opt must be ", allowed);
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
