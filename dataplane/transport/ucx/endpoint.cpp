#include "transport/ucx/endpoint.hpp"

#include "base/clock.hpp"

namespace farside::ucx {
namespace {

struct UcxKey final : RemoteKey {
  ~UcxKey() override {
    if (*last_written == this) *last_written = nullptr;
  }

  const RemoteKey** last_written = nullptr;
  Key key;
};

ucp_rkey_h handle_of(const RemoteKey& key) { return static_cast<const UcxKey&>(key).key.get(); }

/// A longer transfer goes in parts, whose completions show that the fabric works.
constexpr std::size_t kPartBytes = 16 << 20;

}  // namespace

struct Endpoint::Transfer {
  InFlight& counter;
  std::shared_ptr<Requests> requests;
};

struct Endpoint::Message {
  MessageHeader header;
  SharedBuffer packet;
  std::shared_ptr<Requests> requests;
};

Endpoint::Endpoint(ucp_worker_h worker, std::string_view address, int& failures)
    : worker_(worker), failures_(failures) {
  ucp_ep_params_t parameters{};
  parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                          UCP_EP_PARAM_FIELD_ERR_HANDLER;
  parameters.address = reinterpret_cast<const ucp_address_t*>(address.data());
  // In any other mode a killed peer can abort this process.
  parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  parameters.err_handler = {[](void* self, ucp_ep_h /*endpoint*/, ucs_status_t status) {
                              static_cast<Endpoint*>(self)->failed_in_ucx_ = true;
                              static_cast<Endpoint*>(self)->note_failure(status);
                            },
                            this};
  if (const ucs_status_t status = ucp_ep_create(worker, &parameters, &endpoint_);
      status != UCS_OK) {
    endpoint_ = nullptr;
    note_failure(status);
  }
}

void Endpoint::close() {
  if (endpoint_ == nullptr) return;
  note_failure(UCS_ERR_CANCELED);
  // A graceful close hangs on a peer that is stopped or cut off.
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = UCP_EP_CLOSE_FLAG_FORCE;
  ucs_status_ptr_t request = ucp_ep_close_nbx(std::exchange(endpoint_, nullptr), &parameters);
  if (UCS_PTR_IS_PTR(request)) {
    while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(worker_);
    ucp_request_free(request);
  }
  // UCX cancels the transfers later, and until then the adapter may use their buffers.
  const std::uint64_t deadline = monotonic_ns() + 1'000'000'000;
  while (requests_->transfers != 0 && monotonic_ns() < deadline) ucp_worker_progress(worker_);
  requests_->closed = true;
}

void Endpoint::note_failure(ucs_status_t status) {
  if (failed()) return;
  problem_ = ucs_status_string(status);
  ++failures_;
}

template <class Post>
void Endpoint::start(InFlight& counter, Post post) {
  ++counter.count;
  if (failed()) return;
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  parameters.cb.send = [](void* request, ucs_status_t status, void* data) {
    const std::unique_ptr<Transfer> ended(static_cast<Transfer*>(data));
    --ended->requests->transfers;
    ++ended->requests->finished;
    // The endpoint's error handler reports a failure.
    if (status == UCS_OK && !ended->requests->closed) --ended->counter.count;
    ucp_request_free(request);
  };
  auto transfer = std::make_unique<Transfer>(Transfer{counter, requests_});
  parameters.user_data = transfer.get();
  ucs_status_ptr_t request = post(parameters);
  if (request == nullptr) --counter.count;
  if (UCS_PTR_IS_PTR(request)) ++transfer.release()->requests->transfers;
  if (UCS_PTR_IS_ERR(request)) note_failure(UCS_PTR_STATUS(request));
}

void Endpoint::send(const MessageHeader& header, SharedBuffer packet) {
  if (failed()) return;
  ++messages_;
  const Bytes bytes = packet ? packet->bytes() : Bytes();
  auto message = std::make_unique<Message>(Message{header, std::move(packet), requests_});
  ucp_request_param_t parameters{};
  parameters.op_attr_mask =
      UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS;
  parameters.cb.send = [](void* request, ucs_status_t /*status*/, void* sent) {
    const std::unique_ptr<Message> ended(static_cast<Message*>(sent));
    --ended->requests->messages;
    ++ended->requests->finished;
    ucp_request_free(request);
  };
  parameters.user_data = message.get();
  // With a rendezvous the receiver would have to fetch the data.
  parameters.flags = UCP_AM_SEND_FLAG_EAGER;
  ucs_status_ptr_t request = ucp_am_send_nbx(endpoint_, kMessageId, &message->header, sizeof header,
                                             bytes.data(), bytes.size(), &parameters);
  if (UCS_PTR_IS_ERR(request)) note_failure(UCS_PTR_STATUS(request));
  if (UCS_PTR_IS_PTR(request)) ++message.release()->requests->messages;
}

std::unique_ptr<RemoteKey> Endpoint::unpack_key(std::string_view packed) {
  if (failed()) return nullptr;
  // UCP takes no length, and follows those inside the key: a map of up to 64 memory domains, each
  // with a byte for its size. Whatever they say, it stays within this buffer.
  std::string padded(packed);
  padded.resize(kMaxKeyBytes + 64 * 256);
  ucp_rkey_h key = nullptr;
  if (ucp_ep_rkey_unpack(endpoint_, padded.data(), &key) != UCS_OK) return nullptr;
  auto result = std::make_unique<UcxKey>();
  result->key.reset(key);
  result->last_written = &written_key_;
  return result;
}

void Endpoint::put(Bytes from, std::uint64_t address, const RemoteKey& key, InFlight& counter) {
  written_key_ = &key;
  written_address_ = address + from.size() - 1;
  for (std::size_t at = 0; at < from.size(); at += kPartBytes) {
    start(counter, [&](const ucp_request_param_t& parameters) {
      return ucp_put_nbx(endpoint_, &from[at], std::min(kPartBytes, from.size() - at), address + at,
                         handle_of(key), &parameters);
    });
  }
}

void Endpoint::get(std::span<std::byte> to, std::uint64_t address, const RemoteKey& key,
                   InFlight& counter) {
  for (std::size_t at = 0; at < to.size(); at += kPartBytes) {
    start(counter, [&](const ucp_request_param_t& parameters) {
      return ucp_get_nbx(endpoint_, &to[at], std::min(kPartBytes, to.size() - at), address + at,
                         handle_of(key), &parameters);
    });
  }
}

void Endpoint::flush(InFlight& counter) {
  // UCX's flush ends when the peer's adapter has the writes, and a message on another lane could
  // then overtake them on the way to memory. A read behind them is answered only once they are
  // there.
  if (const RemoteKey* key = std::exchange(written_key_, nullptr))
    get({&read_back_, 1}, written_address_, *key, counter);
  start(counter, [&](const ucp_request_param_t& parameters) {
    return ucp_ep_flush_nbx(endpoint_, &parameters);
  });
}

}  // namespace farside::ucx
