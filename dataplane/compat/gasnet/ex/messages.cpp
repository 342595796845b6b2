// GASNet-EX's requests and replies with fixed payloads.

#include "compat/gasnet/ex/messages.hpp"

#include "compat/gasnet/ex/initiation.hpp"

namespace farside::gasnet {
namespace {

/// The body of a call that returns 1 if it has sent nothing. `find_route()` may throw.
template <class FindRoute>
[[gnu::always_inline]] inline int send_fixed(const char* call, const FindRoute& find_route,
                                             const Message& message, gex_Flags_t flags) {
  return value_or_die(call, [&] {
    const Route route = find_route();
    route.check_local_completion();
    if (route.declines(flags, message.category, message.payload.size(), message.arguments.size()))
      return 1;
    route.send(message).or_throw();
    return 0;
  });
}

[[gnu::noinline]] int request_short_slowly(gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler,
                                           gex_Flags_t flags, Arguments arguments) {
  return send_fixed(
      "gex_AM_RequestShort", [=] { return Route::of_request(tm, rank); },
      {GEX_FLAG_AM_SHORT, handler, arguments}, flags);
}

[[gnu::noinline]] int reply_short_slowly(gex_Token_t token, gex_AM_Index_t handler,
                                         gex_Flags_t flags, Arguments arguments) {
  return send_fixed(
      "gex_AM_ReplyShort", [=] { return Route::of_reply(token); },
      {GEX_FLAG_AM_SHORT, handler, arguments}, flags);
}

}  // namespace

void Route::check_local_completion() const {
  if (lc_opt == GEX_EVENT_NOW || names_event(lc_opt)) return;
  if (token != nullptr) fail_local_completion("GEX_EVENT_NOW or an event's address");
  if (lc_opt != GEX_EVENT_GROUP)
    fail_local_completion("GEX_EVENT_NOW, GEX_EVENT_GROUP or an event's address");
}

bool Route::declines(gex_Flags_t flags, gex_Flags_t category, std::size_t bytes,
                     std::size_t arguments) const {
  check_no_offsets(flags);
  if ((flags & GEX_FLAG_IMMEDIATE) == 0) return false;
  // It may be wrapped.
  bytes = (category == GEX_FLAG_AM_LONG ? 0 : bytes) + (arguments + 1) * sizeof(gex_AM_Arg_t);
  bool room = false;
  (token != nullptr ? core::has_room_for_reply(*token, bytes, room)
                    : core::has_room_for_request(static_cast<int>(node), bytes, room))
      .or_throw();
  return !room;
}

Status Route::send(const Message& message) const {
  if (names_event(lc_opt)) *lc_opt = GEX_EVENT_INVALID;
  if (token != nullptr) return send_reply(*token, message);
  // A payload that fits one frame is copied there at once, and then needs no request.
  const bool waits = lc_opt == GEX_EVENT_NOW || message.payload.size() <= kMaxMediumBytes;
  const auto [put, status] = send_request(
      node, ends, message, waits ? core::Completion::kBlocking : core::Completion::kRequest);
  if (put.was_immediate()) return status;
  return Operations::of(names_event(lc_opt) ? *lc_opt : this_thread.implicit(&ThisThread::messages))
      .add_source(put);
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

int farside_gex_AM_RequestShort(gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler,
                                gex_Flags_t flags, const gex_AM_Arg_t* args, size_t count) {
  if (tm == nullptr || !member_or_pair_of(tm).is_like_job || flags != 0 ||
      !count_if_plain(rank, handler)) [[unlikely]] {
    return request_short_slowly(tm, rank, handler, flags, arguments_of(args, count));
  }
  or_die("gex_AM_RequestShort", [=] {
    return core::request_short(static_cast<int>(rank), handler, arguments_of(args, count));
  });
  return 0;
}

int farside_gex_AM_RequestMedium(gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler,
                                 const void* source, size_t nbytes, gex_Event_t* lc_opt,
                                 gex_Flags_t flags, const gex_AM_Arg_t* args, size_t count) {
  return send_fixed(
      "gex_AM_RequestMedium", [=] { return Route::of_request(tm, rank, lc_opt); },
      {GEX_FLAG_AM_MEDIUM, handler, arguments_of(args, count), bytes_at(source, nbytes)}, flags);
}

int farside_gex_AM_RequestLong(gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler,
                               const void* source, size_t nbytes, void* dest, gex_Event_t* lc_opt,
                               gex_Flags_t flags, const gex_AM_Arg_t* args, size_t count) {
  return send_fixed(
      "gex_AM_RequestLong", [=] { return Route::of_request(tm, rank, lc_opt); },
      {GEX_FLAG_AM_LONG, handler, arguments_of(args, count), bytes_at(source, nbytes), dest},
      flags);
}

int farside_gex_AM_ReplyShort(gex_Token_t token, gex_AM_Index_t handler, gex_Flags_t flags,
                              const gex_AM_Arg_t* args, size_t count) {
  if (flags != 0) return reply_short_slowly(token, handler, flags, arguments_of(args, count));
  or_die("gex_AM_ReplyShort",
         [=] { return reply_short(token_of(token), handler, arguments_of(args, count)); });
  return 0;
}

int farside_gex_AM_ReplyMedium(gex_Token_t token, gex_AM_Index_t handler, const void* source,
                               size_t nbytes, gex_Event_t* lc_opt, gex_Flags_t flags,
                               const gex_AM_Arg_t* args, size_t count) {
  return send_fixed(
      "gex_AM_ReplyMedium", [=] { return Route::of_reply(token, lc_opt); },
      {GEX_FLAG_AM_MEDIUM, handler, arguments_of(args, count), bytes_at(source, nbytes)}, flags);
}

int farside_gex_AM_ReplyLong(gex_Token_t token, gex_AM_Index_t handler, const void* source,
                             size_t nbytes, void* dest, gex_Event_t* lc_opt, gex_Flags_t flags,
                             const gex_AM_Arg_t* args, size_t count) {
  return send_fixed(
      "gex_AM_ReplyLong", [=] { return Route::of_reply(token, lc_opt); },
      {GEX_FLAG_AM_LONG, handler, arguments_of(args, count), bytes_at(source, nbytes), dest},
      flags);
}
