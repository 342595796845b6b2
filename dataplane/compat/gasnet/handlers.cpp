#include "compat/gasnet/handlers.hpp"

#include <array>
#include <atomic>
#include <bitset>
#include <mutex>
#include <utility>

#include "compat/gasnet/ex/objects.hpp"
#include "compat/gasnet/leaving.hpp"

namespace farside::gasnet {
namespace {

static_assert(gex_AM_MaxArgs() == kMaxArguments && gex_AM_LUBRequestMedium() == kMaxMediumBytes);

constexpr int kIndexes = 256;

/// A message's shape: the flags of a handler's entry that it needs, and above them a bit for its
/// number of arguments.
constexpr int kShapeFlagBits = 5;
constexpr std::uint32_t shape_of(gex_Flags_t flags, std::size_t arguments) {
  return flags | 1U << kShapeFlagBits << arguments;
}

struct Handler {
  /// Its release in `register_handlers` publishes the rest.
  std::atomic<gex_AM_Fn_t> function;
  /// The bits that a message's shape may not have.
  std::uint32_t refused;
  gex_AM_Entry_t entry;
};
/// By endpoint, and then by index.
std::array<std::array<Handler, kIndexes>, GASNET_MAXEPS> client_handlers;

const char* category_name(gex_Flags_t flags) {
  constexpr std::array kNames{"", "short", "medium", "", "long", "", "medium or long", "any"};
  return kNames.at(flags & (GEX_FLAG_AM_SHORT | GEX_FLAG_AM_MEDLONG));
}

const char* direction_name(gex_Flags_t flags) {
  return (flags & GEX_FLAG_AM_REPLY) == 0     ? "request"
         : (flags & GEX_FLAG_AM_REQUEST) == 0 ? "reply"
                                              : "request or reply";
}

[[gnu::cold, gnu::noinline]] void refuse(gex_EP_Index_t endpoint, std::size_t index,
                                         gex_Flags_t flags, std::size_t arguments) {
  const Handler& handler = client_handlers[endpoint][index];
  if (handler.function.load() == nullptr) {
    if (leaving()) return;
    throw_error(ErrorCode::kUnknownHandler, "this node has registered no handler with index ",
                index, endpoint == 0 ? "" : " at endpoint " + std::to_string(endpoint));
  }
  const gex_AM_Entry_t& entry = handler.entry;
  throw_error(ErrorCode::kMismatch, "the message is a ", category_name(flags), ' ',
              direction_name(flags), " with ", arguments, " arguments, and ",
              entry.gex_name != nullptr ? entry.gex_name : "its handler", " is registered for a ",
              category_name(entry.gex_flags), ' ', direction_name(entry.gex_flags), " with ",
              entry.gex_nargs);
}

template <std::size_t>
using Argument = gex_AM_Arg_t;

/// Calls a client's handler with `Lead...` and then the message's arguments.
template <class... Lead>
struct Caller {
  template <std::size_t... At>
  static void call(gex_AM_Fn_t function, const std::uint32_t* arguments, Lead... lead) {
    static_cast<void>(arguments);
    reinterpret_cast<void (*)(Lead..., Argument<At>...)>(function)(
        lead..., static_cast<gex_AM_Arg_t>(arguments[At])...);
  }

  template <std::size_t... At>
  static constexpr auto call_for(std::index_sequence<At...> /*unused*/) {
    return &call<At...>;
  }

  template <std::size_t... Count>
  static constexpr auto calls_for(std::index_sequence<Count...> /*unused*/) {
    return std::array{call_for(std::make_index_sequence<Count>())...};
  }

  /// `flags` say what the message is.
  static void run(gex_EP_Index_t endpoint, std::size_t index, gex_Flags_t flags,
                  Arguments arguments, Lead... lead) {
    static constexpr auto kByCount = calls_for(std::make_index_sequence<kMaxArguments + 1>());
    const Handler& handler = client_handlers[endpoint][index];
    const gex_AM_Fn_t function = handler.function.load(std::memory_order_acquire);
    if (function == nullptr || (shape_of(flags, arguments.size()) & handler.refused) != 0)
        [[unlikely]]
      return refuse(endpoint, index, flags, arguments.size());
    ++farside_gex_thread.restrictions;
    kByCount[arguments.size()](function, arguments.data(), lead...);
    --farside_gex_thread.restrictions;
  }
};

using ShortCaller = Caller<gex_Token_t>;
using PayloadCaller = Caller<gex_Token_t, void*, std::size_t>;

gex_Flags_t flags_of(const Token& token) {
  return (token.is_request() ? GEX_FLAG_AM_REQUEST : GEX_FLAG_AM_REPLY) |
         (token.payload().empty() ? GEX_FLAG_AM_SHORT
          : token.is_long()       ? GEX_FLAG_AM_LONG
                                  : GEX_FLAG_AM_MEDIUM);
}

[[gnu::always_inline]] inline void run_handler(Token& token, gex_EP_Index_t endpoint,
                                               std::size_t index, gex_Flags_t flags,
                                               Arguments arguments, std::span<std::byte> payload) {
  if ((flags & GEX_FLAG_AM_SHORT) != 0)
    return ShortCaller::run(endpoint, index, flags, arguments, &token);
  PayloadCaller::run(endpoint, index, flags, arguments, &token, payload.data(), payload.size());
}

void run_plain(Token& token) {
  // Apart, so that the compiler folds the flags.
  if (token.payload().empty())
    return run_handler(token, 0, token.handler(), flags_of(token), token.arguments(), {});
  run_handler(token, 0, token.handler(), flags_of(token), token.arguments(), token.payload());
}

void run_wrapped(Token& token) {
  const auto [index, flags, ends] = wrapping_of(token);
  std::span<std::byte> payload = token.payload();
  if ((flags & Wrapping::kEmpty) != 0) {
    // A medium one gets an address too, since a Prepare call takes null for "allocate".
    std::byte* address = payload.data();
    if ((flags & GEX_FLAG_AM_LONG) != 0)
      std::memcpy(&address, payload.data(), std::min(sizeof address, payload.size()));
    payload = {address, 0};
  }
  run_handler(token, ends.local, index, flags % (1U << kShapeFlagBits),
              token.arguments().first(token.arguments().size() - 1), payload);
}

void check_entry(const gex_AM_Entry_t& entry) {
  const int index = entry.gex_index;
  if (entry.gex_fnptr == nullptr) {
    throw_error(ErrorCode::kInvalidArgument, "the handler for index ", index, " is null");
  }
  if (index != 0 && index < GEX_AM_INDEX_BASE) {
    throw_error(ErrorCode::kOutOfRange, "handler index ", index, " is reserved; a client's are ",
                GEX_AM_INDEX_BASE, " to ", kIndexes - 1);
  }
  if (entry.gex_nargs == kAnyArguments) return;
  const bool is_short = (entry.gex_flags & GEX_FLAG_AM_SHORT) != 0;
  const bool has_payload = (entry.gex_flags & GEX_FLAG_AM_MEDLONG) != 0;
  if (is_short == has_payload || (entry.gex_flags & GEX_FLAG_AM_REQREP) == 0) {
    throw_error(
        ErrorCode::kInvalidArgument, "the handler for index ", index,
        " needs one of GEX_FLAG_AM_SHORT, _MEDIUM, _LONG and _MEDLONG, and one of _REQUEST, "
        "_REPLY and _REQREP");
  }
  if (entry.gex_nargs > kMaxArguments) {
    throw_error(ErrorCode::kTooLarge, "the handler for index ", index, " has ", entry.gex_nargs,
                " arguments; the limit is ", kMaxArguments);
  }
}

}  // namespace

Wrapping wrapping_of(const Token& token) {
  if (token.handler() != kWrappedHandler) {
    return {static_cast<gex_AM_Index_t>(token.handler()),
            static_cast<std::uint8_t>(flags_of(token))};
  }
  const auto wrapping =
      std::bit_cast<Wrapping>(token.arguments().empty() ? ~0U : token.arguments().back());
  if (wrapping.ends.local >= GASNET_MAXEPS || wrapping.ends.remote >= GASNET_MAXEPS) {
    throw_error(ErrorCode::kInvalidArgument, "the message names no endpoint");
  }
  return wrapping;
}

void open_handler_table(const Job& job) {
  job.register_handler({.index = kWrappedHandler, .run = run_wrapped}, HandlerRange::kLibrary);
  std::vector<RawHandler> handlers;
  for (int index = GEX_AM_INDEX_BASE; index < kIndexes; ++index) {
    handlers.push_back({.index = index, .run = [](Token& token) { run_plain(token); }});
  }
  job.register_handlers(std::move(handlers));
}

std::vector<gex_AM_Entry_t> assign_indexes(gex_EP_Index_t endpoint,
                                           std::span<const gex_AM_Entry_t> table) {
  std::bitset<kIndexes> taken;
  for (int index = 0; index < kIndexes; ++index)
    taken[index] = client_handlers[endpoint][index].function != nullptr;
  const std::size_t total = taken.count() + table.size();
  for (const gex_AM_Entry_t& entry : table) {
    check_entry(entry);
    if (entry.gex_index == 0) continue;
    if (taken[entry.gex_index]) {
      throw_error(ErrorCode::kAlreadyExists, "handler index ", +entry.gex_index, " is taken twice");
    }
    taken[entry.gex_index] = true;
  }
  if (total > kIndexes - GEX_AM_INDEX_BASE) {
    throw_error(ErrorCode::kExhausted, "the table would have ", total, " handlers; the limit is ",
                kIndexes - GEX_AM_INDEX_BASE);
  }
  std::vector<gex_AM_Entry_t> assigned(table.begin(), table.end());
  int next = kIndexes - 1;
  for (gex_AM_Entry_t& entry : assigned) {
    if (entry.gex_index != 0) continue;
    while (taken[next]) --next;
    entry.gex_index = next--;
  }
  return assigned;
}

void register_handlers(gex_EP_Index_t endpoint, std::span<const gex_AM_Entry_t> table) {
  for (const gex_AM_Entry_t& entry : table) {
    Handler& handler = client_handlers[endpoint][entry.gex_index];
    handler.entry = entry;
    handler.refused = entry.gex_nargs == kAnyArguments
                          ? 0
                          : ~shape_of(entry.gex_flags % (1U << kShapeFlagBits), entry.gex_nargs);
    handler.function.store(entry.gex_fnptr, std::memory_order_release);
  }
}

void handle_arrivals() {
  // More than the queues hold. It stops a node that has gone on ahead from keeping this one here.
  constexpr int kMaxPolls = 64;
  for (int polls = 0; polls < kMaxPolls && state.job->poll();) ++polls;
}

void drop_client_handlers() {
  for (const farside_gex_ep& endpoint : endpoints()) {
    for (Handler& handler : client_handlers[endpoint.index]) handler.function = nullptr;
  }
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

int gex_EP_RegisterHandlers(gex_EP_t ep, gex_AM_Entry_t* table, size_t numentries) {
  return or_code(__func__, [=] {
    const gex_EP_Index_t endpoint = given(ep, "the endpoint").index;
    if (numentries != 0) given(table, "the table");
    static std::mutex registering;
    const std::lock_guard held(registering);
    const std::vector<gex_AM_Entry_t> assigned = assign_indexes(endpoint, {table, numentries});
    register_handlers(endpoint, assigned);
    for (std::size_t at = 0; at < numentries; ++at) {
      // A table with nothing to assign may be in read-only memory.
      if (table[at].gex_index == 0) table[at].gex_index = assigned[at].gex_index;
    }
  });
}

gex_TI_t gex_Token_Info(gex_Token_t token, gex_Token_Info_t* info, gex_TI_t /*mask*/) {
  or_die(__func__, [=] {
    const auto [index, flags, ends] = wrapping_of(token_of(token));
    given(info, "info") = {.gex_srcrank = static_cast<gex_Rank_t>(token_of(token).source()),
                           .gex_ep = &endpoint_at(ends.local),
                           .gex_entry = &client_handlers[ends.local][index].entry,
                           .gex_is_req = (flags & GEX_FLAG_AM_REQUEST) != 0 ? 1 : 0,
                           .gex_is_long = (flags & GEX_FLAG_AM_LONG) != 0 ? 1 : 0};
  });
  return GEX_TI_ALL;
}

int gasnet_AMGetMsgSource(gasnet_token_t token, gasnet_node_t* srcindex) {
  return or_code(__func__, [=] { given(srcindex, "srcindex") = token_of(token).source(); });
}
