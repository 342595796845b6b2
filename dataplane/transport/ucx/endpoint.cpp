#include "transport/ucx/endpoint.hpp"

namespace farside::ucx {
namespace {

struct UcxKey final : RemoteKey {
  Key key;
};

ucp_rkey_h handle_of(const RemoteKey& key) { return static_cast<const UcxKey&>(key).key.get(); }

void on_finished(void* request, ucs_status_t status, void* pending) {
  // The endpoint's error handler reports a failure.
  if (status == UCS_OK) --static_cast<Pending*>(pending)->count;
  ucp_request_free(request);
}

}  // namespace

UcxEndpoint::UcxEndpoint(ucp_worker_h worker, WireListener& listener, int peer,
                         std::string_view address)
    : worker_(worker), listener_(listener), peer_(peer) {
  ucp_ep_params_t parameters{};
  parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                          UCP_EP_PARAM_FIELD_ERR_HANDLER;
  parameters.address = reinterpret_cast<const ucp_address_t*>(address.data());
  // In any other mode a killed peer can abort this process.
  parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  parameters.err_handler = {[](void* self, ucp_ep_h /*endpoint*/, ucs_status_t status) {
                              static_cast<UcxEndpoint*>(self)->lose(status);
                            },
                            this};
  if (const ucs_status_t status = ucp_ep_create(worker, &parameters, &endpoint_);
      status != UCS_OK) {
    endpoint_ = nullptr;
    lose(status);
  }
}

UcxEndpoint::~UcxEndpoint() {
  if (endpoint_ == nullptr) return;
  lost_ = true;
  // A graceful close hangs on a peer that is stopped or cut off.
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = UCP_EP_CLOSE_FLAG_FORCE;
  ucs_status_ptr_t request = ucp_ep_close_nbx(endpoint_, &parameters);
  if (!UCS_PTR_IS_PTR(request)) return;
  while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(worker_);
  ucp_request_free(request);
}

void UcxEndpoint::lose(ucs_status_t status) {
  if (!std::exchange(lost_, true)) listener_.on_lost(peer_, ucs_status_string(status));
}

template <class Post>
void UcxEndpoint::start(Pending& pending, Post post) {
  ++pending.count;
  if (lost_) return;
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  parameters.cb.send = on_finished;
  parameters.user_data = &pending;
  ucs_status_ptr_t request = post(parameters);
  if (request == nullptr) --pending.count;
  if (UCS_PTR_IS_ERR(request)) lose(UCS_PTR_STATUS(request));
}

bool UcxEndpoint::try_send(Bytes head, Bytes body) {
  if (lost_) return false;
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL;
  parameters.flags = UCP_AM_SEND_FLAG_EAGER;
  return ucp_am_send_nbx(endpoint_, kFrameId, head.data(), head.size(), body.data(), body.size(),
                         &parameters) == nullptr;
}

void UcxEndpoint::send(Bytes head, Bytes body, Pending& pending) {
  start(pending, [&](ucp_request_param_t& parameters) {
    // With a rendezvous the receiver would have to fetch the data.
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    parameters.flags = UCP_AM_SEND_FLAG_EAGER;
    return ucp_am_send_nbx(endpoint_, kFrameId, head.data(), head.size(), body.data(), body.size(),
                           &parameters);
  });
}

std::unique_ptr<RemoteKey> UcxEndpoint::unpack_key(std::string_view packed) {
  auto result = std::make_unique<UcxKey>();
  if (lost_) return result;
  ucp_rkey_h key = nullptr;
  check(ucp_ep_rkey_unpack(endpoint_, packed.data(), &key), "unpack a segment's key");
  result->key.reset(key);
  return result;
}

void UcxEndpoint::put(Bytes from, std::uint64_t address, const RemoteKey& key, Pending& pending) {
  start(pending, [&](const ucp_request_param_t& parameters) {
    return ucp_put_nbx(endpoint_, from.data(), from.size(), address, handle_of(key), &parameters);
  });
}

void UcxEndpoint::get(std::span<std::byte> to, std::uint64_t address, const RemoteKey& key,
                      Pending& pending) {
  start(pending, [&](const ucp_request_param_t& parameters) {
    return ucp_get_nbx(endpoint_, to.data(), to.size(), address, handle_of(key), &parameters);
  });
}

void UcxEndpoint::flush(Pending& pending) {
  start(pending, [&](const ucp_request_param_t& parameters) {
    return ucp_ep_flush_nbx(endpoint_, &parameters);
  });
}

}  // namespace farside::ucx
