#include "transport/ucx/loader.hpp"

#include <cstdio>
#include <cstdlib>

#include "transport/ucx/connection.hpp"
#include "transport/ucx/error_hooks.hpp"
#include "transport/ucx/handles.hpp"

namespace farside::ucx {
namespace {

class UcxRegistration final : public Registration {
 public:
  UcxRegistration(ucp_context_h context, std::span<std::byte> memory)
      : memory_(nullptr, {context}) {
    ucp_mem_map_params_t parameters{};
    parameters.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
    parameters.address = memory.data();
    parameters.length = memory.size();
    ucp_mem_h handle = nullptr;
    check(ucp_mem_map(context, &parameters, &handle), "register a segment (see ulimit -l)");
    memory_.reset(handle);

    void* packed = nullptr;
    std::size_t bytes = 0;
    check(ucp_rkey_pack(context, handle, &packed, &bytes), "pack a segment's key");
    key_.assign(static_cast<const char*>(packed), bytes);
    ucp_rkey_buffer_release(packed);
  }

  [[nodiscard]] std::string_view packed_key() const override { return key_; }

 private:
  struct Unmap {
    ucp_context_h context;
    void operator()(ucp_mem_h handle) const noexcept { ucp_mem_unmap(context, handle); }
  };

  std::unique_ptr<ucp_mem, Unmap> memory_;
  std::string key_;
};

Context make_context() {
  ucp_config_t* read = nullptr;
  check(ucp_config_read(nullptr, nullptr, &read), "read its settings");
  const Config config(read);
  ucp_params_t parameters{};
  parameters.field_mask = UCP_PARAM_FIELD_FEATURES;
  parameters.features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check(ucp_init(&parameters, config.get(), &context),
        "start (see UCX_NET_DEVICES and UCX_TLS; in a new network namespace, mount sysfs again)");
  return Context(context);
}

Worker make_worker(ucp_context_h context) {
  ucp_worker_params_t parameters{};
  parameters.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  parameters.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check(ucp_worker_create(context, &parameters, &worker), "create a worker");
  return Worker(worker);
}

class UcxTransport final : public Transport {
 public:
  explicit UcxTransport(TransportOptions options)
      : options_(std::move(options)),
        connections_(options_.job_size),
        error_hooks_(options_),
        context_(make_context()),
        worker_(make_worker(context_.get())) {
    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                         UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    handler.id = kFrameId;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = on_frame;
    handler.arg = this;
    check(ucp_worker_set_am_recv_handler(worker_.get(), &handler), "set a message handler");
    check(ucp_worker_get_efd(worker_.get(), &event_fd_), "give an event descriptor");
  }

  void listen(Listener& listener) override { listener_ = &listener; }

  [[nodiscard]] std::string address() const override {
    ucp_worker_attr_t attributes{};
    attributes.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS;
    attributes.address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY;
    check(ucp_worker_query(worker_.get(), &attributes), "give its address");
    std::string address(reinterpret_cast<const char*>(attributes.address),
                        attributes.address_length);
    ucp_worker_release_address(worker_.get(), attributes.address);
    return address;
  }

  [[nodiscard]] bool has_rdma() const override {
    // Before 1.14 this listing is the only place where UCP names its transports.
    char* text = nullptr;
    std::size_t length = 0;
    FILE* stream = open_memstream(&text, &length);
    if (stream == nullptr) fail_errno("list UCX's transports");
    ucp_context_print_info(context_.get(), stream);
    std::fclose(stream);
    const std::unique_ptr<char, Releaser<std::free>> owner(text);
    const std::string_view listing(text, length);
    return listing.find(" rc_") != std::string_view::npos ||
           listing.find(" dc_") != std::string_view::npos;
  }

  std::unique_ptr<Connection> connect(int peer, Connection::Receiver& receiver) override {
    return std::make_unique<UcxConnection>(worker_.get(), options_.address_of(peer),
                                           FrameHeader{options_.job_key, options_.rank, 0},
                                           receiver, connections_[peer]);
  }

  std::unique_ptr<Registration> register_memory(std::span<std::byte> memory) override {
    return std::make_unique<UcxRegistration>(context_.get(), memory);
  }

  bool progress() override { return ucp_worker_progress(worker_.get()) != 0; }

  bool arm() override {
    const ucs_status_t status = ucp_worker_arm(worker_.get());
    if (status == UCS_ERR_BUSY) return false;
    check(status, "wait for events");
    return true;
  }

  [[nodiscard]] int event_fd() const override { return event_fd_; }

 private:
  static ucs_status_t on_frame(void* self, const void* head, std::size_t head_bytes, void* body,
                               std::size_t body_bytes, const ucp_am_recv_param_t* parameters) {
    if ((parameters->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) == 0) {
      static_cast<UcxTransport*>(self)->receive({static_cast<const std::byte*>(head), head_bytes},
                                                {static_cast<const std::byte*>(body), body_bytes});
    }
    return UCS_OK;
  }

  void receive(Bytes head, Bytes body) noexcept {
    if (head.size() < sizeof(FrameHeader) || body.size() > kMaxFrameBody) return;
    const auto [job_key, source, sequence] = load<FrameHeader>(head.data());
    if (job_key != options_.job_key || static_cast<std::size_t>(source) >= connections_.size() ||
        source == options_.rank) {
      return;
    }
    if (connections_[source] == nullptr) listener_->on_incoming(source);
    if (UcxConnection* connection = connections_[source]) {
      connection->receive(sequence, head.subspan(sizeof(FrameHeader)), body);
    }
  }

  TransportOptions options_;
  Listener* listener_ = nullptr;
  /// By rank.
  std::vector<UcxConnection*> connections_;
  UcxErrorHooks error_hooks_;
  Context context_;
  Worker worker_;
  int event_fd_ = -1;
};

}  // namespace
}  // namespace farside::ucx

farside::Transport* farside::farside_make_transport(const TransportOptions& options) {
  return std::make_unique<ucx::UcxTransport>(options).release();
}
