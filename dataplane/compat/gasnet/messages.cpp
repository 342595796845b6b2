// GASNet-1's requests and replies.

#include "compat/gasnet/sending.hpp"

namespace farside::gasnet {
namespace {

[[gnu::noinline]] Status request_short_slowly(gasnet_node_t dest, gasnet_handler_t handler,
                                              Arguments arguments) {
  return send_request(dest, {}, {GEX_FLAG_AM_SHORT, handler, arguments}).status;
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

int farside_gasnet_request_short(gasnet_node_t dest, gasnet_handler_t handler,
                                 const gasnet_handlerarg_t* args, size_t count) {
  return or_code("gasnet_AMRequestShort", [=] {
    const Arguments arguments = arguments_of(args, count);
    return count_if_plain(dest, handler)
               ? core::request_short(static_cast<int>(dest), handler, arguments)
               : request_short_slowly(dest, handler, arguments);
  });
}

int farside_gasnet_request_medium(gasnet_node_t dest, gasnet_handler_t handler,
                                  const void* source_addr, size_t nbytes,
                                  const gasnet_handlerarg_t* args, size_t count) {
  const Message message{GEX_FLAG_AM_MEDIUM, handler, arguments_of(args, count),
                        bytes_at(source_addr, nbytes)};
  return or_code("gasnet_AMRequestMedium", [&] { return send_request(dest, {}, message).status; });
}

int farside_gasnet_request_long(gasnet_node_t dest, gasnet_handler_t handler,
                                const void* source_addr, size_t nbytes, void* dest_addr,
                                const gasnet_handlerarg_t* args, size_t count) {
  const Message message{GEX_FLAG_AM_LONG, handler, arguments_of(args, count),
                        bytes_at(source_addr, nbytes), dest_addr};
  return or_code("gasnet_AMRequestLong", [&] { return send_request(dest, {}, message).status; });
}

int farside_gasnet_request_long_async(gasnet_node_t dest, gasnet_handler_t handler,
                                      const void* source_addr, size_t nbytes, void* dest_addr,
                                      const gasnet_handlerarg_t* args, size_t count) {
  const Message message{GEX_FLAG_AM_LONG, handler, arguments_of(args, count),
                        bytes_at(source_addr, nbytes), dest_addr};
  // The reply, which the specification requires, tells the client that the source is free.
  return or_code("gasnet_AMRequestLongAsync", [&] {
    return send_request(dest, {}, message, core::Completion::kImplicit).status;
  });
}

int farside_gasnet_reply_short(gasnet_token_t token, gasnet_handler_t handler,
                               const gasnet_handlerarg_t* args, size_t count) {
  return or_code("gasnet_AMReplyShort",
                 [=] { return reply_short(token_of(token), handler, arguments_of(args, count)); });
}

int farside_gasnet_reply_medium(gasnet_token_t token, gasnet_handler_t handler,
                                const void* source_addr, size_t nbytes,
                                const gasnet_handlerarg_t* args, size_t count) {
  const Message message{GEX_FLAG_AM_MEDIUM, handler, arguments_of(args, count),
                        bytes_at(source_addr, nbytes)};
  return or_code("gasnet_AMReplyMedium", [&] { return send_reply(token_of(token), message); });
}

int farside_gasnet_reply_long(gasnet_token_t token, gasnet_handler_t handler,
                              const void* source_addr, size_t nbytes, void* dest_addr,
                              const gasnet_handlerarg_t* args, size_t count) {
  const Message message{GEX_FLAG_AM_LONG, handler, arguments_of(args, count),
                        bytes_at(source_addr, nbytes), dest_addr};
  return or_code("gasnet_AMReplyLong", [&] { return send_reply(token_of(token), message); });
}
