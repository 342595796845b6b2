// GASNet-EX's requests and replies with fixed payloads.

#include "compat/gasnet/ex/messages.hpp"

#include "compat/gasnet/ex/initiation.hpp"

namespace farside::gasnet {
namespace {

/// The body of a call that returns 1 if it has sent nothing. `route()` may throw.
template <class FindRoute>
[[gnu::always_inline]] inline int send_fixed(const char* call, const FindRoute& find_route,
                                             const Message& message, gex_Flags_t flags) {
  return value_or_die(call, [&] {
    const Route route = find_route();
    route.check_local_completion();
    if (route.declines(flags, message.payload.size(), message.arguments.size())) return 1;
    route.send(message).or_throw();
    return 0;
  });
}

/// The token is null for a request.
[[gnu::noinline]] bool has_room(const Token* token, gex_Rank_t node, std::size_t bytes,
                                std::size_t arguments) {
  bytes += arguments * sizeof(gex_AM_Arg_t);
  bool room = false;
  (token != nullptr ? core::has_room_for_reply(*token, bytes, room)
                    : core::has_room_for_request(static_cast<int>(node), bytes, room))
      .or_throw();
  return room;
}

[[gnu::noinline]] int request_short_slowly(gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler,
                                           gex_Flags_t flags, Arguments arguments) {
  return value_or_die("gex_AM_RequestShort", [&] {
    const gex_Rank_t node = message_target(tm, rank);
    if ((flags & GEX_FLAG_IMMEDIATE) != 0 && !has_room(nullptr, node, 0, arguments.size()))
      return 1;
    request_short(node, handler, arguments).or_throw();
    return 0;
  });
}

}  // namespace

void Route::check_local_completion() const {
  if (lc_opt == GEX_EVENT_NOW || names_event(lc_opt)) return;
  if (token != nullptr) fail_local_completion("GEX_EVENT_NOW or an event's address");
  if (lc_opt != GEX_EVENT_GROUP)
    fail_local_completion("GEX_EVENT_NOW, GEX_EVENT_GROUP or an event's address");
}

bool Route::declines(gex_Flags_t flags, std::size_t bytes, std::size_t arguments) const {
  check_no_offsets(flags);
  return (flags & GEX_FLAG_IMMEDIATE) != 0 &&
         !has_room(token, node, is_long ? 0 : bytes, arguments);
}

Status Route::send(const Message& message) const {
  if (names_event(lc_opt)) *lc_opt = GEX_EVENT_INVALID;
  if (token != nullptr)
    return is_long ? reply_long(*token, message) : reply_medium(*token, message);
  if (!is_long) return request_medium(node, message);
  // A payload that fits one frame is copied there at once, and then needs no request.
  const bool waits = lc_opt == GEX_EVENT_NOW || message.payload.size() <= kMaxMediumBytes;
  const auto [put, status] =
      request_long(node, message, waits ? core::Completion::kBlocking : core::Completion::kRequest);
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
      "gex_AM_RequestMedium",
      [=] {
        return Route{nullptr, message_target(tm, rank), false, lc_opt};
      },
      {handler, bytes_at(source, nbytes), nullptr, arguments_of(args, count)}, flags);
}

int farside_gex_AM_RequestLong(gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler,
                               const void* source, size_t nbytes, void* dest, gex_Event_t* lc_opt,
                               gex_Flags_t flags, const gex_AM_Arg_t* args, size_t count) {
  return send_fixed(
      "gex_AM_RequestLong",
      [=] {
        return Route{nullptr, message_target(tm, rank), true, lc_opt};
      },
      {handler, bytes_at(source, nbytes), dest, arguments_of(args, count)}, flags);
}

int farside_gex_AM_ReplyShort(gex_Token_t token, gex_AM_Index_t handler, gex_Flags_t flags,
                              const gex_AM_Arg_t* args, size_t count) {
  int declined = 0;
  or_die("gex_AM_ReplyShort", [&] {
    Token& request = token_of(token);
    declined = (flags & GEX_FLAG_IMMEDIATE) != 0 && !has_room(&request, 0, 0, count) ? 1 : 0;
    return declined != 0 ? Status() : reply_short(request, handler, arguments_of(args, count));
  });
  return declined;
}

int farside_gex_AM_ReplyMedium(gex_Token_t token, gex_AM_Index_t handler, const void* source,
                               size_t nbytes, gex_Event_t* lc_opt, gex_Flags_t flags,
                               const gex_AM_Arg_t* args, size_t count) {
  return send_fixed(
      "gex_AM_ReplyMedium",
      [=] {
        return Route{&token_of(token), 0, false, lc_opt};
      },
      {handler, bytes_at(source, nbytes), nullptr, arguments_of(args, count)}, flags);
}

int farside_gex_AM_ReplyLong(gex_Token_t token, gex_AM_Index_t handler, const void* source,
                             size_t nbytes, void* dest, gex_Event_t* lc_opt, gex_Flags_t flags,
                             const gex_AM_Arg_t* args, size_t count) {
  return send_fixed(
      "gex_AM_ReplyLong",
      [=] {
        return Route{&token_of(token), 0, true, lc_opt};
      },
      {handler, bytes_at(source, nbytes), dest, arguments_of(args, count)}, flags);
}
