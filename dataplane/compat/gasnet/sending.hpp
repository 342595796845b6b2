#pragma once

#include "compat/gasnet/handlers.hpp"

// What the requests and replies of both interfaces share. A `node` is one of the job's.
#pragma GCC visibility push(hidden)
namespace farside::gasnet {

inline Arguments arguments_of(const gex_AM_Arg_t* args, std::size_t count) {
  return std::span(reinterpret_cast<const std::uint32_t*>(args), count);
}

/// As the specification asks, a message for no handler ends the job. Here that is one with an index
/// that no client can have; the receiver finds the others.
[[noreturn, gnu::noinline]] inline void die_of_reserved(int handler) {
  die("an active message", core::attempt([=] {
        throw_error(ErrorCode::kUnknownHandler, "no handler has index ", handler,
                    "; a client's are ", GEX_AM_INDEX_BASE, " to 255");
      }));
}

inline int checked(gex_AM_Index_t handler) {
  if (handler < GEX_AM_INDEX_BASE) [[unlikely]]
    die_of_reserved(handler);
  return handler;
}

/// Counts the calling thread's requests, and wraps around.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local std::uint8_t requests_sent = 0;

/// Whether a request needs nothing of `send_request`, in which case this has counted it. Its
/// caller then saves no registers, which shows in a flood: see `AmSender::try_ring`.
inline bool count_if_plain(gex_Rank_t node, gex_AM_Index_t handler) {
  if (requests_sent == UINT8_MAX || handler < GEX_AM_INDEX_BASE || node >= state.parts.size() ||
      node == static_cast<gex_Rank_t>(detail::fast_path.rank)) [[unlikely]] {
    return false;
  }
  ++requests_sent;
  return true;
}

struct Message {
  /// GEX_FLAG_AM_SHORT, _MEDIUM or _LONG.
  gex_Flags_t category;
  gex_AM_Index_t handler;
  Arguments arguments;
  std::span<const std::byte> payload = {};
  void* dest = nullptr;
};

/// These two send any message. `completion` is that of a long one's put.
core::Started send_request(gex_Rank_t node, Ends ends, const Message& message,
                           core::Completion completion = core::Completion::kBlocking);
Status send_reply(Token& token, const Message& message);

/// A medium reply that no request has asked for. It travels as a request, and so sees the thread's
/// earlier puts.
Status send_peer_completion(gex_Rank_t node, Ends ends, const Message& message);

[[gnu::always_inline]] inline Status reply_short(Token& token, gex_AM_Index_t handler,
                                                 Arguments arguments) {
  if (token.handler() == kWrappedHandler) [[unlikely]]
    return send_reply(token, {GEX_FLAG_AM_SHORT, handler, arguments});
  return core::reply_medium(token, checked(handler), {}, arguments);
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
