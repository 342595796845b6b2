#include <absl/synchronization/notification.h>
#include <grpcpp/grpcpp.h>

#include <deque>

#include "agent/link.hpp"
#include "common/limits.hpp"
#include "farside/v1/bootstrap.grpc.pb.h"
#include "farside/v1/peer.grpc.pb.h"
#include "rpc/endpoints.hpp"

namespace farside::services {
namespace {

struct AttachMethod {
  using Interface = Link;
  using Service = v1::BootstrapService;
  using Out = v1::AttachRequest;
  using In = v1::AttachResponse;
  static constexpr bool kProbesBandwidth = true;

  static void start(Service::Stub& stub, auto... call) { stub.async()->Attach(call...); }
  static Request wrap(Request request) { return request; }
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the caller holds it
  static const In& unwrap(const In& response) { return response; }
};

struct PulseMethod {
  using Interface = PeerLink;
  using Service = v1::PeerService;
  using Out = v1::PulseRequest;
  using In = v1::PulseResponse;
  /// A process that dies with a probe unread resets the connection, where `HostWatch` needs a FIN.
  static constexpr bool kProbesBandwidth = false;

  static void start(Service::Stub& stub, auto... call) { stub.async()->Pulse(call...); }
  static std::shared_ptr<const Out> wrap(const PeerLink::Sent& beat) {
    auto request = std::make_shared<Out>();
    *request->mutable_beat() = *beat;
    return request;
  }
  static const v1::Beat& unwrap(const In& response) { return response.beat(); }
};

/// Reactions come on gRPC's threads and only post to the loop, where all else happens.
template <class Method>
class GrpcLink final : public Method::Interface,
                       private grpc::ClientBidiReactor<typename Method::Out, typename Method::In> {
  using Reactor = grpc::ClientBidiReactor<typename Method::Out, typename Method::In>;
  using Reactor::RemoveHold, Reactor::StartRead, Reactor::StartWrite;
  using Handlers = typename Method::Interface::Handlers;

 public:
  GrpcLink(EventLoop& loop, const Access& access, Handlers handlers, bool locates = false)
      : loop_(loop),
        access_(access),
        handlers_(std::make_shared<Handlers>(std::move(handlers))),
        stub_(Method::Service::NewStub(open_channel(access, Method::kProbesBandwidth))) {
    context_.AddMetadata(kAuthorizationKey, access.authorization);
    if (locates) context_.AddMetadata(kLocateKey, "1");
    Method::start(*stub_, &context_, static_cast<Reactor*>(this));
    Reactor::AddHold();  // Writes start outside reactions.
    StartRead(&response_);
    Reactor::StartCall();
  }

  ~GrpcLink() override {
    context_.TryCancel();
    stop_writing();
    done_.WaitForNotification();
  }

  void send(typename Method::Interface::Sent request) override {
    if (!writable_) return;
    queue_.push_back(Method::wrap(std::move(request)));
    if (queue_.size() == 1) StartWrite(queue_.front().get());
  }

 private:
  template <class Task>
  void post(Task task) {
    post_if_alive(loop_, handlers_, std::move(task));
  }

  void stop_writing() {
    if (std::exchange(writable_, false)) RemoveHold();
  }

  void OnReadDone(bool ok) override {
    if (!ok) return post([this](const Handlers&) { stop_writing(); });
    post([response = std::move(response_)](const Handlers& handlers) {
      handlers.receive(Method::unwrap(response));
    });
    StartRead(&response_);
  }

  void OnWriteDone(bool ok) override {
    if (!ok) return;  // The read fails too.
    post([this](const Handlers&) {
      queue_.pop_front();
      if (writable_ && !queue_.empty()) StartWrite(queue_.front().get());
    });
  }

  void OnDone(const grpc::Status& given) override {
    // A service of the first release takes a host that has yet to be placed for a job of no ranks.
    const bool is_old = std::is_same_v<Method, AttachMethod> &&
                        given.error_code() == grpc::INVALID_ARGUMENT &&
                        !context_.GetServerTrailingMetadata().contains(kProtocolKey);
    post([status = is_old ? grpc::Status(grpc::FAILED_PRECONDITION,
                                         "it is of an earlier release; upgrade it")
                          : explain_status(given, access_)](const Handlers& handlers) {
      handlers.closed({static_cast<absl::StatusCode>(status.error_code()), status.error_message()});
    });
    done_.Notify();
  }

  EventLoop& loop_;
  const Access access_;
  const std::shared_ptr<Handlers> handlers_;
  std::unique_ptr<typename Method::Service::Stub> stub_;
  grpc::ClientContext context_;
  typename Method::In response_;
  /// The front one is being written.
  std::deque<std::shared_ptr<const typename Method::Out>> queue_;
  bool writable_ = true;
  absl::Notification done_;
};

}  // namespace

Dialer grpc_dialer(EventLoop& loop, std::function<Access()> control) {
  return [&loop, control = std::move(control)](Link::Handlers handlers) {
    return std::make_unique<GrpcLink<AttachMethod>>(loop, control(), std::move(handlers));
  };
}

std::unique_ptr<PeerLink> call_peer(EventLoop& loop, const Access& peer,
                                    PeerLink::Handlers handlers, bool locates) {
  return std::make_unique<GrpcLink<PulseMethod>>(loop, peer, std::move(handlers), locates);
}

}  // namespace farside::services
