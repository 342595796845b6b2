#include <absl/synchronization/notification.h>
#include <grpcpp/grpcpp.h>

#include <deque>

#include "agent/link.hpp"
#include "base/text.hpp"
#include "common/limits.hpp"
#include "common/tokens.hpp"
#include "farside/v1/bootstrap.grpc.pb.h"

namespace farside::services {
namespace {

// A fresh channel for each call, since only that makes gRPC look a name up again at once, and the
// names of Pods resolve late.
std::shared_ptr<grpc::Channel> open_channel(const Address& control) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // http_proxy and its like would divert even 127.0.0.1.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, static_cast<int>(kKeepaliveInterval.count()));
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(concat("dns:///", control.text()),
                                   grpc::InsecureChannelCredentials(), arguments);
}

/// Reactions come on gRPC's threads and only post to the loop, where all else happens.
class GrpcLink final : public Link,
                       private grpc::ClientBidiReactor<v1::AttachRequest, v1::AttachResponse> {
 public:
  GrpcLink(EventLoop& loop, const Address& control, const std::string& authorization,
           Handlers handlers)
      : loop_(loop),
        handlers_(std::make_shared<Handlers>(std::move(handlers))),
        stub_(v1::BootstrapService::NewStub(open_channel(control))) {
    context_.AddMetadata(kAuthorizationKey, authorization);
    stub_->async()->Attach(&context_, this);
    AddHold();  // Writes start outside reactions.
    StartRead(&response_);
    StartCall();
  }

  ~GrpcLink() override {
    context_.TryCancel();
    stop_writing();
    done_.WaitForNotification();
  }

  void send(Request request) override {
    if (!writable_) return;
    queue_.push_back(std::move(request));
    if (queue_.size() == 1) StartWrite(queue_.front().get());
  }

 private:
  /// Runs `task` on the loop, if this link still exists then.
  template <class Task>
  void post(Task task) {
    loop_.post([alive = std::weak_ptr(handlers_), task = std::move(task)] {
      if (const auto handlers = alive.lock()) task(*handlers);
    });
  }

  void stop_writing() {
    if (std::exchange(writable_, false)) RemoveHold();
  }

  void OnReadDone(bool ok) override {
    if (!ok) return post([this](const Handlers&) { stop_writing(); });
    post([response = std::move(response_)](const Handlers& handlers) {
      handlers.receive(response);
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

  void OnDone(const grpc::Status& status) override {
    post([status](const Handlers& handlers) {
      handlers.closed({static_cast<absl::StatusCode>(status.error_code()), status.error_message()});
    });
    done_.Notify();
  }

  EventLoop& loop_;
  const std::shared_ptr<Handlers> handlers_;
  std::unique_ptr<v1::BootstrapService::Stub> stub_;
  grpc::ClientContext context_;
  v1::AttachResponse response_;
  /// The front one is being written.
  std::deque<Request> queue_;
  bool writable_ = true;
  absl::Notification done_;
};

}  // namespace

Dialer grpc_dialer(EventLoop& loop, const Address& control, std::string authorization) {
  // Never undone, so that gRPC does not stop and start its threads between two calls.
  grpc_init();
  return [&loop, control, authorization = std::move(authorization)](Link::Handlers handlers) {
    return std::make_unique<GrpcLink>(loop, control, authorization, std::move(handlers));
  };
}

}  // namespace farside::services
