// The requests and replies that take a count of arguments.

#include <array>
#include <cstdarg>

#include "compat/gasnet/state.hpp"

namespace farside::gasnet {
namespace {

/// Calls `send(arguments, count)`.
template <class Send>
int send_listed(const char* call, int count, std::va_list list, const Send& send) {
  std::array<gasnet_handlerarg_t, gasnet_AMMaxArgs()> arguments{};
  if (static_cast<std::size_t>(count) > arguments.size()) {
    return or_code(call, [&] {
      throw_error(ErrorCode::kInvalidArgument, "a message has ", count,
                  " arguments; it may have 0 to ", arguments.size());
    });
  }
  for (int each = 0; each < count; ++each) arguments[each] = va_arg(list, gasnet_handlerarg_t);
  return send(arguments.data(), count);
}

}  // namespace
}  // namespace farside::gasnet

// The body of a call whose last named parameter is `numargs`.
#define FARSIDE_GASNET_SEND_LISTED(function, ...)                                              \
  std::va_list list;                                                                           \
  va_start(list, numargs);                                                                     \
  const int result = farside::gasnet::send_listed(__func__, numargs, list, [=](auto... rest) { \
    return farside_gasnet_##function(__VA_ARGS__, rest...);                                    \
  });                                                                                          \
  va_end(list);                                                                                \
  return result

int gasnet_AMRequestShort(gasnet_node_t dest, gasnet_handler_t handler, int numargs, ...) {
  FARSIDE_GASNET_SEND_LISTED(request_short, dest, handler);
}

int gasnet_AMRequestMedium(gasnet_node_t dest, gasnet_handler_t handler, const void* source_addr,
                           size_t nbytes, int numargs, ...) {
  FARSIDE_GASNET_SEND_LISTED(request_medium, dest, handler, source_addr, nbytes);
}

int gasnet_AMRequestLong(gasnet_node_t dest, gasnet_handler_t handler, const void* source_addr,
                         size_t nbytes, void* dest_addr, int numargs, ...) {
  FARSIDE_GASNET_SEND_LISTED(request_long, dest, handler, source_addr, nbytes, dest_addr);
}

int gasnet_AMRequestLongAsync(gasnet_node_t dest, gasnet_handler_t handler, const void* source_addr,
                              size_t nbytes, void* dest_addr, int numargs, ...) {
  FARSIDE_GASNET_SEND_LISTED(request_long_async, dest, handler, source_addr, nbytes, dest_addr);
}

int gasnet_AMReplyShort(gasnet_token_t token, gasnet_handler_t handler, int numargs, ...) {
  FARSIDE_GASNET_SEND_LISTED(reply_short, token, handler);
}

int gasnet_AMReplyMedium(gasnet_token_t token, gasnet_handler_t handler, const void* source_addr,
                         size_t nbytes, int numargs, ...) {
  FARSIDE_GASNET_SEND_LISTED(reply_medium, token, handler, source_addr, nbytes);
}

int gasnet_AMReplyLong(gasnet_token_t token, gasnet_handler_t handler, const void* source_addr,
                       size_t nbytes, void* dest_addr, int numargs, ...) {
  FARSIDE_GASNET_SEND_LISTED(reply_long, token, handler, source_addr, nbytes, dest_addr);
}
