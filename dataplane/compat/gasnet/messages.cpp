// Active messages, polling and handler-safe locks.

#include "compat/gasnet/messages.hpp"

#include <array>
#include <atomic>
#include <bitset>
#include <memory>
#include <utility>

#include "compat/gasnet/leaving.hpp"
#include "compat/gasnet/state.hpp"

namespace farside::gasnet {
namespace {

static_assert(gasnet_AMMaxArgs() == kMaxArguments && gasnet_AMMaxMedium() == kMaxMediumBytes);
static_assert(sizeof(farside_gasnet_waiter_t) >= sizeof(Waiter));
static_assert(sizeof(gasnet_hsl_t) == sizeof(HandlerLock));

/// The rank for a request to `node`. Programs count on requests to poll, but each poll sends what
/// is being coalesced for other hosts, so only some do.
int begin_request(gasnet_node_t node) {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::uint8_t requests = 0;
  const Job& job = attached_job();
  if (++requests == 0) [[unlikely]]
    job.poll();
  return static_cast<int>(node);
}

/// The body of a request. GASNet handles a node's request to itself before it returns, and programs
/// count on that.
template <class Send>
[[gnu::always_inline]] inline int request(const char* call, gasnet_node_t node, const Send& send) {
  return or_code(call, [&] {
    const Status status = send();
    if (status.ok() && static_cast<int>(node) == state.job->rank()) [[unlikely]]
      handle_arrivals();
    return status;
  });
}

using Function = decltype(gasnet_handlerentry_t::fnptr);

constexpr int kFirstIndex = 128;
constexpr int kIndexes = 256;

/// A handler's parameters depend on whether its message is short, and to Farside a message with no
/// bytes is. So an empty medium or long message goes to this handler, with an `Empty` for payload.
constexpr int kEmptyHandler = 127;
struct Empty {
  void* address;
  std::uintptr_t index;
};

std::array<std::atomic<Function>, kIndexes> client_handlers;

template <std::size_t>
using Argument = gasnet_handlerarg_t;

/// Calls a client's handler with `Lead...` and then the message's arguments.
template <class... Lead>
struct Caller {
  template <std::size_t... At>
  static void call(Function function, const std::uint32_t* arguments, Lead... lead) {
    static_cast<void>(arguments);
    reinterpret_cast<void (*)(Lead..., Argument<At>...)>(function)(
        lead..., static_cast<gasnet_handlerarg_t>(arguments[At])...);
  }

  template <std::size_t... At>
  static constexpr auto call_for(std::index_sequence<At...> /*unused*/) {
    return &call<At...>;
  }

  template <std::size_t... Count>
  static constexpr auto calls_for(std::index_sequence<Count...> /*unused*/) {
    return std::array{call_for(std::make_index_sequence<Count>())...};
  }

  static void run(std::size_t index, const Token& token, Lead... lead) {
    static constexpr auto kByCount = calls_for(std::make_index_sequence<kMaxArguments + 1>());
    if (const Function function = client_handlers[index].load(std::memory_order_relaxed)) [[likely]]
      return kByCount[token.arguments().size()](function, token.arguments().data(), lead...);
    if (!leaving()) {
      throw_error(ErrorCode::kUnknownHandler, "this node gave gasnet_attach no handler with index ",
                  index);
    }
  }
};

using ShortCaller = Caller<gasnet_token_t>;
using PayloadCaller = Caller<gasnet_token_t, void*, std::size_t>;

void run_empty(Token& token) {
  Empty empty{};
  std::memcpy(&empty, token.payload().data(), sizeof empty);
  PayloadCaller::run(empty.index, token, &token, empty.address, 0);
}

Arguments arguments_of(const gasnet_handlerarg_t* args, std::size_t count) {
  return std::span(reinterpret_cast<const std::uint32_t*>(args), count);
}

/// As the specification asks, a message for no handler ends the job. Here that is one with an index
/// that no client can have; the receiver finds the others.
[[noreturn, gnu::noinline]] void die_of_reserved(int handler) {
  die("an active message", core::attempt([=] {
        throw_error(ErrorCode::kUnknownHandler, "no handler has index ", handler,
                    "; a client's are ", kFirstIndex, " to ", kIndexes - 1);
      }));
}

int checked(gasnet_handler_t handler) {
  if (handler < kFirstIndex) [[unlikely]]
    die_of_reserved(handler);
  return handler;
}

Token& token_of(gasnet_token_t token) {
  if (token == nullptr) [[unlikely]]
    throw_error(ErrorCode::kInvalidArgument, "the token is null");
  return *static_cast<Token*>(token);
}

core::Place long_target(gasnet_node_t node, const void* address, std::size_t bytes) {
  if (bytes > gasnet_AMMaxLongRequest()) [[unlikely]] {
    throw_error(ErrorCode::kTooLarge, "a long message has ", bytes, " bytes; the limit is ",
                gasnet_AMMaxLongRequest());
  }
  return place_of(node, address, bytes);
}

Status request_empty(gasnet_node_t dest, int handler, void* address, Arguments arguments) {
  const Empty empty{address, static_cast<std::uintptr_t>(handler)};
  return core::request_medium(begin_request(dest), kEmptyHandler, bytes_at(&empty, sizeof empty),
                              arguments);
}

Status reply_empty(Token& token, int handler, void* address, Arguments arguments) {
  const Empty empty{address, static_cast<std::uintptr_t>(handler)};
  return core::reply_medium(token, kEmptyHandler, bytes_at(&empty, sizeof empty), arguments);
}

Status request_long(gasnet_node_t dest, int handler, std::span<const std::byte> payload,
                    void* address, Arguments arguments, core::Completion completion) {
  if (payload.empty()) return request_empty(dest, handler, address, arguments);
  begin_request(dest);
  return core::request_long(long_target(dest, address, payload.size()), handler, payload, arguments,
                            completion)
      .status;
}

Waiter* waiter_in(farside_gasnet_waiter_t* storage) { return reinterpret_cast<Waiter*>(storage); }

/// A free `HandlerLock` is a null pointer, which is what `GASNET_HSL_INITIALIZER` gives.
HandlerLock& lock_in(gasnet_hsl_t* storage) { return *reinterpret_cast<HandlerLock*>(storage); }

}  // namespace

std::vector<gasnet_handlerentry_t> assign_indexes(std::span<const gasnet_handlerentry_t> table) {
  std::bitset<kIndexes> taken;
  for (const auto& [index, function] : table) {
    if (function == nullptr) {
      throw_error(ErrorCode::kInvalidArgument, "the handler for index ", +index, " is null");
    }
    if (index == 0) continue;
    if (index < kFirstIndex) {
      throw_error(ErrorCode::kOutOfRange, "handler index ", +index, " is reserved; a client's are ",
                  kFirstIndex, " to ", kIndexes - 1);
    }
    if (taken[index])
      throw_error(ErrorCode::kAlreadyExists, "handler index ", +index, " is taken twice");
    taken[index] = true;
  }
  if (table.size() > kIndexes - kFirstIndex) {
    throw_error(ErrorCode::kExhausted, "the table has ", table.size(), " handlers; the limit is ",
                kIndexes - kFirstIndex);
  }
  std::vector<gasnet_handlerentry_t> assigned(table.begin(), table.end());
  int next = kIndexes - 1;
  for (gasnet_handlerentry_t& entry : assigned) {
    if (entry.index != 0) continue;
    while (taken[next]) --next;
    entry.index = next--;
  }
  return assigned;
}

void register_client_handlers(std::span<const gasnet_handlerentry_t> table) {
  for (const auto& [index, function] : table) client_handlers[index] = function;
  std::vector<RawHandler> handlers;
  for (int index = kFirstIndex; index < kIndexes; ++index) {
    handlers.push_back({.index = index, .run = [index](Token& token) {
                          const std::span<std::byte> payload = token.payload();
                          if (payload.empty()) return ShortCaller::run(index, token, &token);
                          PayloadCaller::run(index, token, &token, payload.data(), payload.size());
                        }});
  }
  state.job->register_handler({.index = kEmptyHandler, .run = run_empty}, HandlerRange::kLibrary);
  state.job->register_handlers(std::move(handlers));
}

void handle_arrivals() {
  // More than the queues hold. It stops a node that has gone on ahead from keeping this one here.
  constexpr int kMaxPolls = 64;
  for (int polls = 0; polls < kMaxPolls && state.job->poll();) ++polls;
}

void drop_client_handlers() {
  for (std::atomic<Function>& handler : client_handlers) handler = nullptr;
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

int farside_gasnet_request_short(gasnet_node_t dest, gasnet_handler_t handler,
                                 const gasnet_handlerarg_t* args, size_t count) {
  return request("gasnet_AMRequestShort", dest, [=] {
    return core::request_short(begin_request(dest), checked(handler), arguments_of(args, count));
  });
}

int farside_gasnet_request_medium(gasnet_node_t dest, gasnet_handler_t handler,
                                  const void* source_addr, size_t nbytes,
                                  const gasnet_handlerarg_t* args, size_t count) {
  return request("gasnet_AMRequestMedium", dest, [=] {
    if (nbytes == 0)
      return request_empty(dest, checked(handler), nullptr, arguments_of(args, count));
    return core::request_medium(begin_request(dest), checked(handler),
                                bytes_at(source_addr, nbytes), arguments_of(args, count));
  });
}

int farside_gasnet_request_long(gasnet_node_t dest, gasnet_handler_t handler,
                                const void* source_addr, size_t nbytes, void* dest_addr,
                                const gasnet_handlerarg_t* args, size_t count) {
  return request("gasnet_AMRequestLong", dest, [=] {
    return request_long(dest, checked(handler), bytes_at(source_addr, nbytes), dest_addr,
                        arguments_of(args, count), core::Completion::kBlocking);
  });
}

int farside_gasnet_request_long_async(gasnet_node_t dest, gasnet_handler_t handler,
                                      const void* source_addr, size_t nbytes, void* dest_addr,
                                      const gasnet_handlerarg_t* args, size_t count) {
  return request("gasnet_AMRequestLongAsync", dest, [=] {
    // The reply, which the specification requires, tells the client that the source is free.
    return request_long(dest, checked(handler), bytes_at(source_addr, nbytes), dest_addr,
                        arguments_of(args, count), core::Completion::kImplicit);
  });
}

int farside_gasnet_reply_short(gasnet_token_t token, gasnet_handler_t handler,
                               const gasnet_handlerarg_t* args, size_t count) {
  return or_code("gasnet_AMReplyShort", [=] {
    return core::reply_medium(token_of(token), checked(handler), {}, arguments_of(args, count));
  });
}

int farside_gasnet_reply_medium(gasnet_token_t token, gasnet_handler_t handler,
                                const void* source_addr, size_t nbytes,
                                const gasnet_handlerarg_t* args, size_t count) {
  return or_code("gasnet_AMReplyMedium", [=] {
    farside::Token& asked = token_of(token);
    if (nbytes == 0)
      return reply_empty(asked, checked(handler), nullptr, arguments_of(args, count));
    return core::reply_medium(asked, checked(handler), bytes_at(source_addr, nbytes),
                              arguments_of(args, count));
  });
}

int farside_gasnet_reply_long(gasnet_token_t token, gasnet_handler_t handler,
                              const void* source_addr, size_t nbytes, void* dest_addr,
                              const gasnet_handlerarg_t* args, size_t count) {
  return or_code("gasnet_AMReplyLong", [=] {
    farside::Token& asked = token_of(token);
    if (nbytes == 0)
      return reply_empty(asked, checked(handler), dest_addr, arguments_of(args, count));
    return core::reply_long(asked, checked(handler), long_target(asked.source(), dest_addr, nbytes),
                            bytes_at(source_addr, nbytes), arguments_of(args, count));
  });
}

int gasnet_AMGetMsgSource(gasnet_token_t token, gasnet_node_t* srcindex) {
  return or_code(__func__, [=] {
    if (srcindex == nullptr) throw_error(farside::ErrorCode::kInvalidArgument, "srcindex is null");
    *srcindex = token_of(token).source();
  });
}

int gasnet_AMPoll() {
  return or_code(__func__, [] { attached_job().poll(); });
}

void farside_gasnet_begin_wait(farside_gasnet_waiter_t* waiter) {
  std::construct_at(waiter_in(waiter));
}

void farside_gasnet_step_wait(farside_gasnet_waiter_t* waiter) {
  or_die("GASNET_BLOCKUNTIL", [=] {
    attached_job();
    waiter_in(waiter)->step();
  });
}

void farside_gasnet_end_wait(farside_gasnet_waiter_t* waiter) {
  std::destroy_at(waiter_in(waiter));
}

void gasnet_hsl_init(gasnet_hsl_t* hsl) { std::construct_at(&lock_in(hsl)); }

void gasnet_hsl_destroy(gasnet_hsl_t* hsl) {
  or_die(__func__, [=] {
    if (!lock_in(hsl).try_lock())
      throw_error(farside::ErrorCode::kMisuse, "another thread holds the lock");
    lock_in(hsl).unlock();
  });
}

void gasnet_hsl_lock(gasnet_hsl_t* hsl) {
  or_die(__func__, [=] { lock_in(hsl).lock(); });
}

int gasnet_hsl_trylock(gasnet_hsl_t* hsl) {
  return value_or_die(__func__,
                      [=] { return lock_in(hsl).try_lock() ? GASNET_OK : GASNET_ERR_NOT_READY; });
}

void gasnet_hsl_unlock(gasnet_hsl_t* hsl) {
  or_die(__func__, [=] { lock_in(hsl).unlock(); });
}
