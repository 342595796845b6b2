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

/// Whether a request needs nothing of `request` below, in which case this has counted it. Its
/// caller then saves no registers, which shows in a flood: see `AmSender::try_ring`.
inline bool count_if_plain(gex_Rank_t node, gex_AM_Index_t handler) {
  if (requests_sent == UINT8_MAX || handler < GEX_AM_INDEX_BASE || node >= state.parts.size() ||
      node == static_cast<gex_Rank_t>(detail::fast_path.rank)) [[unlikely]] {
    return false;
  }
  ++requests_sent;
  return true;
}

/// Runs `send(rank)`, which sends a request to `node`.
///
/// Programs count on requests to poll, but each poll sends what is being coalesced for other hosts,
/// so only some do. GASNet also handles a node's request to itself before it returns.
template <class Send>
[[gnu::always_inline]] inline Status request(gex_Rank_t node, const Send& send) {
  const Job& job = attached_job();
  if (++requests_sent == 0) [[unlikely]]
    job.poll();
  const Status status = send(static_cast<int>(node));
  if (status.ok() && static_cast<int>(node) == state.job->rank()) [[unlikely]]
    handle_arrivals();
  return status;
}

/// A medium or long message. `dest` is only for the second.
struct Message {
  gex_AM_Index_t handler;
  std::span<const std::byte> payload;
  void* dest;
  Arguments arguments;

  [[nodiscard]] Empty as_empty(bool is_long) const {
    return {dest, static_cast<std::uint32_t>(checked(handler)), is_long ? 1U : 0U};
  }

  [[nodiscard]] core::Place place_at(gex_Rank_t node) const {
    if (payload.size() > gex_AM_LUBRequestLong()) [[unlikely]] {
      throw_error(ErrorCode::kTooLarge, "a long message has ", payload.size(),
                  " bytes; the limit is ", gex_AM_LUBRequestLong());
    }
    return place_of(part_of(node), dest, payload.size());
  }
};

inline Status request_empty(int rank, const Message& message, bool is_long) {
  const Empty empty = message.as_empty(is_long);
  return core::request_medium(rank, kEmptyHandler, bytes_at(&empty, sizeof empty),
                              message.arguments);
}

inline Status reply_empty(Token& token, const Message& message, bool is_long) {
  const Empty empty = message.as_empty(is_long);
  return core::reply_medium(token, kEmptyHandler, bytes_at(&empty, sizeof empty),
                            message.arguments);
}

[[gnu::noinline]] inline Status request_short(gex_Rank_t node, gex_AM_Index_t handler,
                                              Arguments arguments) {
  return request(node,
                 [&](int rank) { return core::request_short(rank, checked(handler), arguments); });
}

inline Status request_medium(gex_Rank_t node, const Message& message) {
  return request(node, [&](int rank) {
    if (message.payload.empty()) return request_empty(rank, message, false);
    return core::request_medium(rank, checked(message.handler), message.payload, message.arguments);
  });
}

/// `completion` is that of the payload's put.
inline core::Started request_long(gex_Rank_t node, const Message& message,
                                  core::Completion completion) {
  core::Started started{};
  started.status = request(node, [&](int rank) {
    if (message.payload.empty()) return request_empty(rank, message, true);
    started = core::request_long(message.place_at(node), checked(message.handler), message.payload,
                                 message.arguments, completion);
    return started.status;
  });
  return started;
}

inline Status reply_short(Token& token, gex_AM_Index_t handler, Arguments arguments) {
  return core::reply_medium(token, checked(handler), {}, arguments);
}

inline Status reply_medium(Token& token, const Message& message) {
  if (message.payload.empty()) return reply_empty(token, message, false);
  return core::reply_medium(token, checked(message.handler), message.payload, message.arguments);
}

inline Status reply_long(Token& token, const Message& message) {
  if (message.payload.empty()) return reply_empty(token, message, true);
  return core::reply_long(token, checked(message.handler), message.place_at(token.source()),
                          message.payload, message.arguments);
}

}  // namespace farside::gasnet
#pragma GCC visibility pop
