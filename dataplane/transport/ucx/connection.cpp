#include "transport/ucx/connection.hpp"

namespace farside::ucx {
namespace {

struct UcxKey final : RemoteKey {
  Key key;
};

ucp_rkey_h handle_of(const RemoteKey& key) { return static_cast<const UcxKey&>(key).key.get(); }

void on_finished(void* request, ucs_status_t status, void* counter) {
  // The endpoint's error handler reports a failure.
  if (status == UCS_OK) --static_cast<InFlight*>(counter)->count;
  ucp_request_free(request);
}

}  // namespace

UcxConnection::UcxConnection(ucp_worker_h worker, std::string_view address,
                             const FrameHeader& header, Receiver& receiver, UcxConnection*& slot)
    : worker_(worker), header_(header), receiver_(receiver), slot_(slot) {
  slot_ = this;
  ucp_ep_params_t parameters{};
  parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                          UCP_EP_PARAM_FIELD_ERR_HANDLER;
  parameters.address = reinterpret_cast<const ucp_address_t*>(address.data());
  // In any other mode a killed peer can abort this process.
  parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  parameters.err_handler = {[](void* self, ucp_ep_h /*endpoint*/, ucs_status_t status) {
                              static_cast<UcxConnection*>(self)->close(ucs_status_string(status));
                            },
                            this};
  if (const ucs_status_t status = ucp_ep_create(worker, &parameters, &endpoint_);
      status != UCS_OK) {
    endpoint_ = nullptr;
    close(ucs_status_string(status));
  }
}

UcxConnection::~UcxConnection() {
  slot_ = nullptr;
  if (endpoint_ == nullptr) return;
  closed_ = true;
  // A graceful close hangs on a peer that is stopped or cut off.
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = UCP_EP_CLOSE_FLAG_FORCE;
  ucs_status_ptr_t request = ucp_ep_close_nbx(endpoint_, &parameters);
  if (!UCS_PTR_IS_PTR(request)) return;
  while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(worker_);
  ucp_request_free(request);
}

void UcxConnection::close(const char* reason) {
  if (!std::exchange(closed_, true)) receiver_.on_closed(reason);
}

void UcxConnection::receive(std::uint32_t sequence, Bytes head, Bytes body) noexcept {
  const auto deliver = [this](Bytes next_head, Bytes next_body) {
    receiver_.on_frame(next_head, next_body);
  };
  if (!closed_ && !incoming_.accept(sequence, head, body, deliver)) [[unlikely]]
    close("its frames are repeated, or too far out of order");
}

template <class Post>
void UcxConnection::start(InFlight& counter, Post post) {
  ++counter.count;
  if (closed_) return;
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  parameters.cb.send = on_finished;
  parameters.user_data = &counter;
  ucs_status_ptr_t request = post(parameters);
  if (request == nullptr) --counter.count;
  if (UCS_PTR_IS_ERR(request)) close(ucs_status_string(UCS_PTR_STATUS(request)));
}

bool UcxConnection::try_send(std::span<std::byte> head, Bytes body) {
  if (closed_) return false;
  copy_bytes(head.data(), bytes_of(header_));
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL;
  parameters.flags = UCP_AM_SEND_FLAG_EAGER;
  const bool sent = ucp_am_send_nbx(endpoint_, kFrameId, head.data(), head.size(), body.data(),
                                    body.size(), &parameters) == nullptr;
  if (sent) ++header_.sequence;
  return sent;
}

void UcxConnection::send(std::span<std::byte> head, Bytes body, InFlight& counter) {
  copy_bytes(head.data(), bytes_of(header_));
  ++header_.sequence;
  start(counter, [&](ucp_request_param_t& parameters) {
    // With a rendezvous the receiver would have to fetch the data.
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    parameters.flags = UCP_AM_SEND_FLAG_EAGER;
    return ucp_am_send_nbx(endpoint_, kFrameId, head.data(), head.size(), body.data(), body.size(),
                           &parameters);
  });
}

std::unique_ptr<RemoteKey> UcxConnection::unpack_key(std::string_view packed) {
  if (closed_) return nullptr;
  // UCP takes no length, and follows those inside the key: a map of up to 64 memory domains, each
  // with a byte for its size. Whatever they say, it stays within this buffer.
  std::string padded(packed);
  padded.resize(kMaxKeyBytes + 64 * 256);
  ucp_rkey_h key = nullptr;
  if (ucp_ep_rkey_unpack(endpoint_, padded.data(), &key) != UCS_OK) return nullptr;
  auto result = std::make_unique<UcxKey>();
  result->key.reset(key);
  return result;
}

void UcxConnection::put(Bytes from, std::uint64_t address, const RemoteKey& key,
                        InFlight& counter) {
  start(counter, [&](const ucp_request_param_t& parameters) {
    return ucp_put_nbx(endpoint_, from.data(), from.size(), address, handle_of(key), &parameters);
  });
}

void UcxConnection::get(std::span<std::byte> to, std::uint64_t address, const RemoteKey& key,
                        InFlight& counter) {
  start(counter, [&](const ucp_request_param_t& parameters) {
    return ucp_get_nbx(endpoint_, to.data(), to.size(), address, handle_of(key), &parameters);
  });
}

void UcxConnection::flush(InFlight& counter) {
  start(counter, [&](const ucp_request_param_t& parameters) {
    return ucp_ep_flush_nbx(endpoint_, &parameters);
  });
}

}  // namespace farside::ucx
