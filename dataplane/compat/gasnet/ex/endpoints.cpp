// The client and its endpoints.

#include <mutex>

#include "compat/gasnet/ex/objects.hpp"

namespace farside::gasnet {
namespace {

std::array<farside_gex_ep, GASNET_MAXEPS> all_endpoints;
/// Its release in `gex_EP_Create` publishes the new one.
std::atomic<std::size_t> endpoint_count = 1;

farside_gex_client& client_of(gex_Client_t client) { return given(client, "the client"); }
farside_gex_ep& endpoint_of(gex_EP_t ep) { return given(ep, "the endpoint"); }

}  // namespace

farside_gex_client& the_client() {
  static auto& only = *new farside_gex_client;
  return only;
}

std::span<farside_gex_ep> endpoints() { return std::span(all_endpoints).first(endpoint_count); }

farside_gex_ep& endpoint_at(gex_EP_Index_t index) {
  if (index >= endpoint_count)
    throw_error(ErrorCode::kOutOfRange, "this node has no endpoint ", index);
  return all_endpoints[index];
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

FARSIDE_GEX_DEFINE_CDATA(Client, client, client_of)

gex_Flags_t gex_Client_QueryFlags(gex_Client_t client) {
  return value_or_die(__func__, [=] { return client_of(client).flags; });
}

const char* gex_Client_QueryName(gex_Client_t client) {
  return value_or_die(__func__, [=] { return client_of(client).name.c_str(); });
}

int gex_System_QueryProgressThreads(gex_Client_t client, unsigned int* count_p,
                                    const gex_ProgressThreadInfo_t** info_p, gex_Flags_t flags) {
  return or_code(__func__, [=] {
    check_no_flags(flags);
    given(count_p, "count_p") = 0;
    given(info_p, "info_p") = nullptr;
    if ((client_of(client).flags & GEX_FLAG_DEFER_THREADS) == 0) {
      throw_error(ErrorCode::kExhausted, "gex_Client_Init was not given GEX_FLAG_DEFER_THREADS");
    }
  });
}

int gex_EP_Create(gex_EP_t* ep_p, gex_Client_t client, gex_EP_Capabilities_t capabilities,
                  gex_Flags_t flags) {
  return or_code(__func__, [=] {
    client_of(client);
    gex_EP_t& result = given(ep_p, "ep_p");
    if (capabilities == 0 || (capabilities & ~GEX_EP_CAPABILITY_ALL) != 0) {
      throw_error(ErrorCode::kInvalidArgument, capabilities, " is no set of capabilities");
    }
    check_no_flags(flags & ~GEX_FLAG_HINT_ACCEL_ALL);
    static std::mutex creating;
    const std::lock_guard held(creating);
    const std::size_t index = endpoint_count;
    if (index == GASNET_MAXEPS) {
      throw_error(ErrorCode::kExhausted, "this node has ", index, " endpoints, which is the limit");
    }
    result = &all_endpoints[index];
    result->index = index;
    result->flags = flags;
    ++endpoint_count;
  });
}

FARSIDE_GEX_DEFINE_CDATA(EP, ep, endpoint_of)

gex_Client_t gex_EP_QueryClient(gex_EP_t /*ep*/) { return &the_client(); }

gex_Flags_t gex_EP_QueryFlags(gex_EP_t ep) {
  return value_or_die(__func__, [=] { return endpoint_of(ep).flags; });
}

gex_Segment_t gex_EP_QuerySegment(gex_EP_t ep) {
  return value_or_die(__func__, [=] { return endpoint_of(ep).segment; });
}

gex_EP_Index_t gex_EP_QueryIndex(gex_EP_t ep) {
  return value_or_die(__func__, [=] { return endpoint_of(ep).index; });
}
