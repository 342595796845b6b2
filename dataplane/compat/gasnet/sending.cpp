#include "compat/gasnet/sending.hpp"

#include <algorithm>

#include "compat/gasnet/ex/objects.hpp"

namespace farside::gasnet {
namespace {

/// A message as the core takes it.
class Packed {
 public:
  /// `direction` is what the client's handler is to take it for. With `wraps`, that is not how it
  /// travels.
  Packed(const Message& message, Ends ends, gex_Flags_t direction, bool wraps = false)
      : handler(checked(message.handler)),
        arguments(message.arguments),
        payload(message.payload),
        message_(message),
        ends_(ends) {
    const bool is_empty = payload.empty() && message.category != GEX_FLAG_AM_SHORT;
    if (!wraps && !is_empty && ends.are_primordial()) [[likely]]
      return;
    const gex_Flags_t flags = message.category | direction | (is_empty ? Wrapping::kEmpty : 0);
    *std::ranges::copy(arguments, room_.begin()).out = std::bit_cast<std::uint32_t>(
        Wrapping{message.handler, static_cast<std::uint8_t>(flags), {ends.remote, ends.local}});
    handler = kWrappedHandler;
    arguments = std::span<const std::uint32_t>(room_.data(), arguments.size() + 1);
    if (is_empty) payload = bytes_at(&message.dest, sizeof message.dest);
  }
  Packed(const Packed&) = delete;

  [[nodiscard]] bool is_put() const {
    return message_.category == GEX_FLAG_AM_LONG && !message_.payload.empty();
  }

  [[nodiscard]] core::Place place_at(gex_Rank_t node) const {
    if (payload.size() > gex_AM_LUBRequestLong()) [[unlikely]] {
      throw_error(ErrorCode::kTooLarge, "a long message has ", payload.size(),
                  " bytes; the limit is ", gex_AM_LUBRequestLong());
    }
    part_of(node);
    return place_of(segment_at({node, ends_.remote}), message_.dest, payload.size());
  }

  int handler;
  Arguments arguments;
  std::span<const std::byte> payload;

 private:
  const Message& message_;
  Ends ends_;
  std::array<std::uint32_t, kMaxLibraryArguments> room_;
};

/// Programs count on requests to poll, but each poll sends what is being coalesced for other hosts,
/// so only some do. GASNet also handles a node's request to itself before it returns.
core::Started send_packed(gex_Rank_t node, const Packed& message, core::Completion completion) {
  const Job& job = attached_job();
  if (++requests_sent == 0) [[unlikely]]
    job.poll();
  const int rank = static_cast<int>(node);
  const core::Started started =
      message.is_put() ? core::request_long(message.place_at(node), message.handler,
                                            message.payload, message.arguments, completion)
                       : core::Started{{},
                                       core::request_medium(rank, message.handler, message.payload,
                                                            message.arguments)};
  if (started.status.ok() && rank == job.rank()) [[unlikely]]
    handle_arrivals();
  return started;
}

}  // namespace

[[gnu::noinline]] core::Started send_request(gex_Rank_t node, Ends ends, const Message& message,
                                             core::Completion completion) {
  return send_packed(node, Packed(message, ends, GEX_FLAG_AM_REQUEST), completion);
}

Status send_peer_completion(gex_Rank_t node, Ends ends, const Message& message) {
  return send_packed(node, Packed(message, ends, GEX_FLAG_AM_REPLY, true),
                     core::Completion::kBlocking)
      .status;
}

[[gnu::noinline]] Status send_reply(Token& token, const Message& message) {
  const Packed packed(message, wrapping_of(token).ends, GEX_FLAG_AM_REPLY);
  return packed.is_put()
             ? core::reply_long(token, packed.handler, packed.place_at(token.source()),
                                packed.payload, packed.arguments)
             : core::reply_medium(token, packed.handler, packed.payload, packed.arguments);
}

}  // namespace farside::gasnet
