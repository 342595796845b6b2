#include "transport/ucx/loader.hpp"

#include <sched.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/clock.hpp"
#include "base/random.hpp"
#include "transport/ucx/context.hpp"
#include "transport/ucx/endpoint.hpp"
#include "transport/ucx/error_hooks.hpp"
#include "transport/ucx/handles.hpp"
#include "transport/ucx/sequencer.hpp"

namespace farside::ucx {
namespace {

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
  UcxTransport(TransportOptions options, const UcxSetup& setup, bool shared)
      : options_(std::move(options)),
        error_hooks_(options_, shared),
        context_(setup, options_.remote_access),
        worker_(make_worker(context_.get())) {
    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                         UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    handler.id = kMessageId;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = on_message;
    handler.arg = this;
    check(ucp_worker_set_am_recv_handler(worker_.get(), &handler), "set a message handler");
    check(ucp_worker_get_efd(worker_.get(), &event_fd_), "give an event descriptor");
  }

  ~UcxTransport() override {
    // Closing an endpoint makes progress.
    listener_ = nullptr;
    const OwnCall own;
    // A forced close drops what has not left, and tells the peer nothing. One that lags would then
    // wait for a session's goodbye until its adapter gives up.
    const std::uint64_t deadline = monotonic_ns() + 1'000'000'000;
    std::map<int, InFlight> leaving;
    for (const auto& [peer, endpoint] : endpoints_) {
      if (endpoint) endpoint->flush(leaving[peer]);
    }
    for (const auto& [peer, flush] : leaving) {
      while (flush.count != 0 && !endpoints_[peer]->failed() && monotonic_ns() < deadline) {
        if (ucp_worker_progress(worker_.get()) == 0) sched_yield();
      }
    }
    for (auto& [peer, endpoint] : endpoints_) failed_.push_back(std::move(endpoint));
    close_those_that_allow_it();
    if (failed_.empty()) return;
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): there is no other way to go on
    static auto* const left = new std::vector<std::shared_ptr<Endpoint>>;
    left->insert(left->end(), failed_.begin(), failed_.end());
    std::ignore = worker_.release();
    context_.leave();
  }

  [[nodiscard]] TransportKind kind() const noexcept override { return TransportKind::kUcx; }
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

  [[nodiscard]] bool has_rdma() const override { return context_.has_rdma(); }

  [[nodiscard]] std::string route_to(int peer) const override {
    return options_.address_of(peer).empty() ? "" : "its UCX worker";
  }
  std::unique_ptr<Link> dial(int peer) override {
    return std::make_unique<UcxLink>(*this, peer, random_key());
  }

  std::shared_ptr<Rdma> rdma(int peer) override {
    return options_.remote_access ? endpoint_to(peer) : nullptr;
  }
  std::unique_ptr<Registration> register_memory(std::span<std::byte> memory) override {
    return context_.register_memory(memory);
  }
  [[nodiscard]] std::uint64_t pinning_room() const override { return context_.pinning_room(); }
  void unpin_freed_memory() override {
    if (options_.remote_access && has_rdma()) context_.unpin_freed_memory();
  }

  void abandon(int peer) override {
    if (const auto found = endpoints_.find(peer); found != endpoints_.end() && found->second) {
      found->second->note_failure(UCS_ERR_TIMED_OUT);
    }
  }

  bool progress(std::uint64_t /*now_ns*/) override {
    const OwnCall own;
    bool worked = ucp_worker_progress(worker_.get()) != 0;
    if (!unlocated_.empty()) [[unlikely]] {
      const std::size_t before = unlocated_.size();
      for (auto& [header, packet] : std::exchange(unlocated_, {})) receive(header, packet);
      worked |= unlocated_.size() != before;
    }
    if (failures_ == 0) [[likely]]
      return worked;
    close_failed_endpoints();
    return true;
  }

  bool arm() override {
    if (failures_ != 0) return false;
    const ucs_status_t status = ucp_worker_arm(worker_.get());
    if (status == UCS_ERR_BUSY) return false;
    check(status, "wait for events");
    return true;
  }

  [[nodiscard]] int event_fd() const override { return event_fd_; }

 private:
  /// A numbered series of active messages over the peer's endpoint. An empty one closes it.
  class UcxLink final : public Link {
   public:
    UcxLink(UcxTransport& transport, int peer, std::uint64_t id)
        : transport_(transport), peer_(peer), next_{id, transport.options_.rank, 0} {
      transport_.links_[id] = this;
    }
    ~UcxLink() override {
      transport_.links_.erase(next_.link);
      if (endpoint_) endpoint_->send(next_, nullptr);
    }

    [[nodiscard]] TransportKind kind() const noexcept override { return TransportKind::kUcx; }
    void send(SharedBuffer packet) override {
      if (!endpoint_) endpoint_ = transport_.endpoint_to(peer_);
      endpoint_->send(next_, std::move(packet));
      ++next_.sequence;
    }
    [[nodiscard]] std::size_t unsent() const noexcept override {
      // An adapter needs some in hand to keep the wire busy.
      constexpr std::size_t kPipelined = 8;
      return endpoint_ ? std::max(endpoint_->sending(), kPipelined) - kPipelined : 0;
    }

    bool is_draining() override { return endpoint_ && endpoint_->is_draining(); }

    void receive(std::uint32_t sequence, std::span<std::byte> packet) {
      const auto deliver = [this](std::span<std::byte> next) {
        if (next.empty()) report_closed("it has closed the connection", false);
        if (receiver_ != nullptr) receiver_->on_packet(next);
      };
      if (!incoming_.accept(sequence, packet, trusted_ ? Sequencer::kMaxBytes : 1 << 20, deliver)) {
        report_closed("its messages are repeated, or too far out of order", true);
      }
    }
    void check_endpoint() {
      if (endpoint_ && endpoint_->failed()) report_closed(endpoint_->problem(), false);
    }

   private:
    UcxTransport& transport_;
    int peer_;
    MessageHeader next_;
    /// Null until it sends, so that a stranger makes this rank connect to nobody.
    std::shared_ptr<Endpoint> endpoint_;
    Sequencer incoming_;
  };

  static ucs_status_t on_message(void* self, const void* header, std::size_t header_bytes,
                                 void* data, std::size_t bytes,
                                 const ucp_am_recv_param_t* parameters) {
    if ((parameters->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) == 0 &&
        header_bytes == sizeof(MessageHeader) && bytes <= WireBuffer::kMaxBytes) {
      static_cast<UcxTransport*>(self)->receive(load<MessageHeader>(header),
                                                {static_cast<std::byte*>(data), bytes});
    }
    return UCS_OK;
  }

  void receive(const MessageHeader& header, std::span<std::byte> packet) noexcept {
    auto found = links_.find(header.link);
    if (found == links_.end()) {
      // Both are leaving, and the other may not stay to take this rank's goodbye.
      if (listener_ == nullptr && packet.empty()) abandon(header.source);
      if (listener_ == nullptr || header.sequence != 0 ||
          packet.size() > Link::kMaxUntrustedBytes || header.source < 0 ||
          header.source >= options_.job_size || unlocated_.size() == kMaxUnlocated) {
        return;
      }
      if (!options_.look_up(header.source)) {
        unlocated_.emplace_back(header, std::vector(packet.begin(), packet.end()));
        return;
      }
      if (route_to(header.source).empty()) return;
      listener_->on_accepted(std::make_unique<UcxLink>(*this, header.source, header.link));
      found = links_.find(header.link);
    }
    found->second->receive(header.sequence, packet);
  }

  std::shared_ptr<Endpoint> endpoint_to(int peer) {
    std::shared_ptr<Endpoint>& endpoint = endpoints_[peer];
    if (endpoint && endpoint->failed()) failed_.push_back(std::move(endpoint));
    if (!endpoint) {
      const OwnCall own;
      endpoint = std::make_shared<Endpoint>(worker_.get(), options_.address_of(peer), failures_);
    }
    return endpoint;
  }

  void close_failed_endpoints() {
    failures_ = 0;
    for (const auto& [id, link] : links_) link->check_endpoint();
    for (auto& [peer, endpoint] : endpoints_) {
      if (endpoint && endpoint->failed()) failed_.push_back(std::move(endpoint));
    }
    close_those_that_allow_it();
  }

  void close_those_that_allow_it() {
    // The last owner closes each, since keys must go before their endpoint.
    for (auto& endpoint : std::exchange(failed_, {})) {
      if (endpoint && endpoint->connecting()) failed_.push_back(std::move(endpoint));
    }
  }

  TransportOptions options_;
  Listener* listener_ = nullptr;
  std::map<std::uint64_t, UcxLink*> links_;
  /// The first packets of callers that cannot be answered until their addresses have come.
  static constexpr std::size_t kMaxUnlocated = 64;
  std::vector<std::pair<MessageHeader, std::vector<std::byte>>> unlocated_;
  int failures_ = 0;
  UcxErrorHooks error_hooks_;
  Context context_;
  Worker worker_;
  int event_fd_ = -1;
  /// By rank.
  std::map<int, std::shared_ptr<Endpoint>> endpoints_;
  /// Closing one makes progress, so it is left for the end of `progress`.
  std::vector<std::shared_ptr<Endpoint>> failed_;
};

}  // namespace
}  // namespace farside::ucx

farside::Transport* farside::farside_make_transport(const TransportOptions& options,
                                                    const UcxSetup& setup, bool shared) {
  const ucx::OwnCall own;
  return std::make_unique<ucx::UcxTransport>(options, setup, shared).release();
}
