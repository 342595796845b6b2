// GASNet-EX's requests and replies with negotiated payloads.

#include "compat/gasnet/ex/negotiated.hpp"

#include <new>

#include "compat/gasnet/ex/initiation.hpp"
#include "compat/gasnet/ex/messages.hpp"

struct farside_gex_source {  // NOLINT: a C name
  farside::gasnet::Route route;
  gex_Flags_t category;
  void* address;
  std::size_t bytes;
  /// Null unless the Prepare call was given one.
  void* dest;
  std::size_t arguments;
  bool is_prepared;
};

namespace farside::gasnet {
namespace {

/// A request's Commit may wait, and meanwhile run a handler that prepares a reply. So a thread has
/// a descriptor and a buffer for each.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::array<farside_gex_source, 2>
    sources{};

/// The calling thread's two buffers. A `thread_local` object would be gone before the exit
/// handlers.
std::byte* source_buffers() {
  static const pthread_key_t kKey = [] {
    pthread_key_t key{};
    farside_gasnet_check(pthread_key_create(&key, std::free), "pthread_key_create");
    return key;
  }();
  void* buffers = pthread_getspecific(kKey);
  if (buffers == nullptr) pthread_setspecific(kKey, buffers = std::malloc(2 * kMaxMediumBytes));
  if (buffers == nullptr) throw std::bad_alloc();
  return static_cast<std::byte*>(buffers);
}

/// Makes the calls that communicate refuse, as they do under a handler-safe lock.
void set_prepared(farside_gex_source& source, bool is_prepared) {
  source.is_prepared = is_prepared;
  detail::restrictions += is_prepared ? 1 : -1;
  farside_gex_thread.restrictions += is_prepared ? 1 : -1;
}

struct Wish {
  const void* client_buf;
  std::size_t least;
  std::size_t most;
  void* dest;
  gex_Flags_t flags;
  unsigned arguments;
};

gex_AM_SrcDesc_t prepare(Route route, gex_Flags_t category, const Wish& wish) {
  const bool allocates = wish.client_buf == nullptr;
  const std::size_t limit =
      category == GEX_FLAG_AM_LONG && !allocates ? gex_AM_LUBRequestLong() : kMaxMediumBytes;
  if (has_prepared_message()) throw_error(ErrorCode::kMisuse, "Prepare calls do not nest");
  if (route.token == nullptr && farside_gex_thread.restrictions != 0) {
    throw_error(ErrorCode::kMisuse, "a request inside a handler or under a handler-safe lock");
  }
  if (wish.least > wish.most || wish.least > limit) {
    throw_error(ErrorCode::kTooLarge, "least_payload is ", wish.least,
                "; it can be neither more than most_payload, ", wish.most, ", nor than ", limit);
  }
  if (wish.arguments > kMaxArguments) {
    throw_error(ErrorCode::kTooLarge, "numargs is ", wish.arguments, "; the limit is ",
                kMaxArguments);
  }
  if (allocates && route.lc_opt != nullptr) fail_local_completion("null, as client_buf is");
  if (allocates) route.lc_opt = GEX_EVENT_NOW;
  route.check_local_completion();
  const std::size_t bytes = std::min(wish.most, limit);
  if (route.declines(wish.flags, category, bytes, wish.arguments)) return GEX_AM_SRCDESC_NO_OP;

  const std::size_t lane = route.token == nullptr ? 0 : 1;
  farside_gex_source& source = sources[lane] = {
      route,
      category,
      allocates ? source_buffers() + lane * kMaxMediumBytes : const_cast<void*>(wish.client_buf),
      bytes,
      wish.dest,
      wish.arguments};
  set_prepared(source, true);
  return &source;
}

farside_gex_source& prepared(gex_AM_SrcDesc_t sd) {
  if ((sd != sources.data() && sd != &sources[1]) || !sd->is_prepared) {
    throw_error(ErrorCode::kInvalidArgument,
                "the descriptor is not the one that this thread's last Prepare call has returned, "
                "or is used up");
  }
  return *sd;
}

/// `kind` has the flags of a handler's entry.
farside_gex_source& prepared(gex_AM_SrcDesc_t sd, gex_Flags_t kind) {
  const Route& route = prepared(sd).route;
  if ((kind & sd->category) == 0 || (route.token != nullptr) != ((kind & GEX_FLAG_AM_REPLY) != 0)) {
    throw_error(ErrorCode::kInvalidArgument, "the descriptor is for a ",
                sd->category == GEX_FLAG_AM_LONG ? "long " : "medium ",
                route.token != nullptr ? "reply" : "request");
  }
  return *sd;
}

int cancel(const char* call, gex_AM_SrcDesc_t sd, gex_Flags_t kind, gex_Flags_t flags) {
  return or_code(call, [=] {
    check_no_flags(flags);
    set_prepared(prepared(sd, kind), false);
  });
}

}  // namespace

bool has_prepared_message() { return sources[0].is_prepared || sources[1].is_prepared; }

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

gex_AM_SrcDesc_t gex_AM_PrepareRequestMedium(gex_TM_t tm, gex_Rank_t rank, const void* client_buf,
                                             size_t least_payload, size_t most_payload,
                                             gex_Event_t* lc_opt, gex_Flags_t flags,
                                             unsigned int numargs) {
  const Wish wish{client_buf, least_payload, most_payload, nullptr, flags, numargs};
  return value_or_die(__func__, [&] {
    return prepare(Route::of_request(tm, rank, lc_opt), GEX_FLAG_AM_MEDIUM, wish);
  });
}

gex_AM_SrcDesc_t gex_AM_PrepareRequestLong(gex_TM_t tm, gex_Rank_t rank, const void* client_buf,
                                           size_t least_payload, size_t most_payload,
                                           void* dest_addr, gex_Event_t* lc_opt, gex_Flags_t flags,
                                           unsigned int numargs) {
  const Wish wish{client_buf, least_payload, most_payload, dest_addr, flags, numargs};
  return value_or_die(__func__, [&] {
    return prepare(Route::of_request(tm, rank, lc_opt), GEX_FLAG_AM_LONG, wish);
  });
}

gex_AM_SrcDesc_t gex_AM_PrepareReplyMedium(gex_Token_t token, const void* client_buf,
                                           size_t least_payload, size_t most_payload,
                                           gex_Event_t* lc_opt, gex_Flags_t flags,
                                           unsigned int numargs) {
  const Wish wish{client_buf, least_payload, most_payload, nullptr, flags, numargs};
  return value_or_die(
      __func__, [&] { return prepare(Route::of_reply(token, lc_opt), GEX_FLAG_AM_MEDIUM, wish); });
}

gex_AM_SrcDesc_t gex_AM_PrepareReplyLong(gex_Token_t token, const void* client_buf,
                                         size_t least_payload, size_t most_payload, void* dest_addr,
                                         gex_Event_t* lc_opt, gex_Flags_t flags,
                                         unsigned int numargs) {
  const Wish wish{client_buf, least_payload, most_payload, dest_addr, flags, numargs};
  return value_or_die(
      __func__, [&] { return prepare(Route::of_reply(token, lc_opt), GEX_FLAG_AM_LONG, wish); });
}

void* gex_AM_SrcDescAddr(gex_AM_SrcDesc_t sd) {
  return value_or_die(__func__, [=] { return prepared(sd).address; });
}

size_t gex_AM_SrcDescSize(gex_AM_SrcDesc_t sd) {
  return value_or_die(__func__, [=] { return prepared(sd).bytes; });
}

int farside_gex_AM_Commit(gex_AM_SrcDesc_t sd, gex_Flags_t kind, gex_AM_Index_t handler,
                          size_t nbytes, void* dest, gex_Flags_t flags, const gex_AM_Arg_t* args,
                          size_t count) {
  return value_or_die("gex_AM_Commit", [=] {
    farside_gex_source& source = prepared(sd, kind);
    if (nbytes > source.bytes || count != source.arguments) {
      throw_error(ErrorCode::kInvalidArgument, "the message has ", nbytes, " bytes and ", count,
                  " arguments, and was prepared for up to ", source.bytes, " and ",
                  source.arguments);
    }
    if (source.dest != nullptr && source.dest != dest) {
      throw_error(ErrorCode::kInvalidArgument, "dest_addr is ", dest, ", and was prepared as ",
                  source.dest);
    }
    set_prepared(source, false);
    if (source.route.declines(flags, source.category, nbytes, count)) {
      set_prepared(source, true);
      return 1;
    }
    source.route
        .send({source.category, handler, arguments_of(args, count),
               bytes_at(source.address, nbytes), dest})
        .or_throw();
    return 0;
  });
}

int gex_AM_CancelRequestMedium(gex_AM_SrcDesc_t sd, gex_Flags_t flags) {
  return cancel(__func__, sd, GEX_FLAG_AM_REQUEST | GEX_FLAG_AM_MEDIUM, flags);
}
int gex_AM_CancelRequestLong(gex_AM_SrcDesc_t sd, gex_Flags_t flags) {
  return cancel(__func__, sd, GEX_FLAG_AM_REQUEST | GEX_FLAG_AM_LONG, flags);
}
int gex_AM_CancelReplyMedium(gex_AM_SrcDesc_t sd, gex_Flags_t flags) {
  return cancel(__func__, sd, GEX_FLAG_AM_REPLY | GEX_FLAG_AM_MEDIUM, flags);
}
int gex_AM_CancelReplyLong(gex_AM_SrcDesc_t sd, gex_Flags_t flags) {
  return cancel(__func__, sd, GEX_FLAG_AM_REPLY | GEX_FLAG_AM_LONG, flags);
}
