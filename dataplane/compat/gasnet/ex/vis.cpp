// GASNet-EX's vector, indexed and strided transfers.

#include "compat/gasnet/ex/initiation.hpp"
#include "compat/gasnet/ex/messages.hpp"
#include "compat/gasnet/layouts.hpp"

namespace farside::gasnet {
namespace {

/// What the calling thread's next put tells its target. The index is 0 while there is nothing.
struct PeerCompletion {
  gex_AM_Index_t handler;
  const void* payload;
  std::size_t bytes;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local PeerCompletion peer_completion{};

[[gnu::noinline]] Status tell_peer(gex_TM_t tm, gex_Rank_t rank, core::Verb verb) {
  const auto [handler, payload, bytes] = std::exchange(peer_completion, {});
  if (verb != core::Verb::kPut) {
    throw_error(ErrorCode::kMisuse, "a peer completion handler is set, and only a put takes one");
  }
  const Route route = Route::of_request(tm, rank);
  return send_peer_completion(route.node, route.ends,
                              {GEX_FLAG_AM_MEDIUM, handler, {}, bytes_at(payload, bytes)});
}

/// `start(movement)` starts the transfer.
template <class Start>
[[gnu::always_inline]] inline gex_Event_t move(const char* call, int form, core::Verb verb,
                                               gex_TM_t tm, gex_Rank_t rank, gex_Flags_t flags,
                                               const Start& start) {
  const bool puts = verb == core::Verb::kPut;
  return initiate(call, form, puts ? &ThisThread::puts : &ThisThread::gets, tm, rank, flags,
                  [&](gex_Event_t& event, const core::Region& part) {
                    const Status status =
                        start({event, verb, part, puts && (flags & GEX_FLAG_ENABLE_LEAF_LC) != 0});
                    return status.ok() && peer_completion.handler != 0 ? tell_peer(tm, rank, verb)
                                                                       : status;
                  });
}

/// The specification has the team and the rank of such a transfer ignored.
bool moves_nothing(std::size_t element_bytes, const std::size_t* counts, std::size_t levels) {
  return peer_completion.handler == 0 &&
         (element_bytes == 0 || std::find(counts, counts + levels, 0) != counts + levels);
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

// Defines a transfer's three forms. `start` is an expression that starts `movement`, unless
// `is_empty`.
#define FARSIDE_GEX_VIS_BODY(form, verb, rank, is_empty, start)         \
  ((is_empty) ? GEX_EVENT_INVALID                                       \
              : move(__func__, form, core::Verb::verb, tm, rank, flags, \
                     [&](const Movement& movement) { return start; }))
#define FARSIDE_GEX_DEFINE_VIS(name, verb, rank, is_empty, start, ...)                           \
  [[gnu::flatten]] int gex_VIS_##name##Blocking(gex_TM_t tm, __VA_ARGS__, gex_Flags_t flags) {   \
    return FARSIDE_GEX_VIS_BODY(FARSIDE_GEX_BLOCKING, verb, rank, is_empty, start) != nullptr;   \
  }                                                                                              \
  [[gnu::flatten]] gex_Event_t gex_VIS_##name##NB(gex_TM_t tm, __VA_ARGS__, gex_Flags_t flags) { \
    return FARSIDE_GEX_VIS_BODY(FARSIDE_GEX_NB, verb, rank, is_empty, start);                    \
  }                                                                                              \
  [[gnu::flatten]] int gex_VIS_##name##NBI(gex_TM_t tm, __VA_ARGS__, gex_Flags_t flags) {        \
    return FARSIDE_GEX_VIS_BODY(FARSIDE_GEX_NBI, verb, rank, is_empty, start) != nullptr;        \
  }

FARSIDE_GEX_DEFINE_VIS(VectorPut, kPut, dstrank, false,
                       start_lists(movement, {dstcount, dstlist}, {srccount, srclist}),
                       gex_Rank_t dstrank, size_t dstcount, const gex_Memvec_t dstlist[],
                       size_t srccount, const gex_Memvec_t srclist[])

FARSIDE_GEX_DEFINE_VIS(VectorGet, kGet, srcrank, false,
                       start_lists(movement, {srccount, srclist}, {dstcount, dstlist}),
                       size_t dstcount, const gex_Memvec_t dstlist[], gex_Rank_t srcrank,
                       size_t srccount, const gex_Memvec_t srclist[])

FARSIDE_GEX_DEFINE_VIS(IndexedPut, kPut, dstrank, false,
                       start_lists(movement, {dstcount, dstlist, dstlen},
                                   {srccount, srclist, srclen}),
                       gex_Rank_t dstrank, size_t dstcount, void* const dstlist[], size_t dstlen,
                       size_t srccount, void* const srclist[], size_t srclen)

FARSIDE_GEX_DEFINE_VIS(IndexedGet, kGet, srcrank, false,
                       start_lists(movement, {srccount, srclist, srclen},
                                   {dstcount, dstlist, dstlen}),
                       size_t dstcount, void* const dstlist[], size_t dstlen, gex_Rank_t srcrank,
                       size_t srccount, void* const srclist[], size_t srclen)

FARSIDE_GEX_DEFINE_VIS(StridedPut, kPut, dstrank, moves_nothing(elemsz, count, stridelevels),
                       start_strided(movement, {dstaddr, dststrides}, {srcaddr, srcstrides}, elemsz,
                                     {count, stridelevels}),
                       gex_Rank_t dstrank, void* dstaddr, const ptrdiff_t dststrides[],
                       const void* srcaddr, const ptrdiff_t srcstrides[], size_t elemsz,
                       const size_t count[], size_t stridelevels)

FARSIDE_GEX_DEFINE_VIS(StridedGet, kGet, srcrank, moves_nothing(elemsz, count, stridelevels),
                       start_strided(movement, {srcaddr, srcstrides}, {dstaddr, dststrides}, elemsz,
                                     {count, stridelevels}),
                       void* dstaddr, const ptrdiff_t dststrides[], gex_Rank_t srcrank,
                       const void* srcaddr, const ptrdiff_t srcstrides[], size_t elemsz,
                       const size_t count[], size_t stridelevels)

void gex_VIS_SetPeerCompletionHandler(gex_AM_Index_t handler, const void* source_addr,
                                      size_t nbytes, gex_Flags_t /*flags*/) {
  or_die(__func__, [=] {
    if (handler != 0 && nbytes > GEX_VIS_MAX_PEERCOMPLETION) {
      throw_error(ErrorCode::kTooLarge, "the payload has ", nbytes, " bytes; the limit is ",
                  GEX_VIS_MAX_PEERCOMPLETION);
    }
    peer_completion = {handler, source_addr, nbytes};
  });
}
