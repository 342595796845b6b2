#include "agent/peer_port.hpp"

#include <deque>
#include <mutex>

#include "farside/v1/peer.grpc.pb.h"
#include "rpc/endpoints.hpp"

namespace farside::services {

using PulseCall = grpc::ServerBidiReactor<v1::PulseRequest, v1::PulseResponse>;

/// Shared by gRPC, until the call is done, and by the link. Reactions come on gRPC's threads.
class PulseReactor final : public PulseCall, public std::enable_shared_from_this<PulseReactor> {
 public:
  explicit PulseReactor(EventLoop& loop) : loop_(loop) {}

  void keep_until_done() { self_ = shared_from_this(); }
  void start() { StartRead(&request_); }

  void send(const v1::Beat& beat) {
    const std::lock_guard lock(mutex_);
    if (status_) return;
    *queue_.emplace_back().mutable_beat() = beat;
    if (queue_.size() == 1) StartWrite(&queue_.front());
  }

  void close(const grpc::Status& status) {
    const std::lock_guard lock(mutex_);
    if (status_) return;
    status_ = status;
    if (queue_.empty()) Finish(status);
  }

  /// Only for the loop's thread. Empty once the link has gone.
  std::optional<PeerLink::Handlers> handlers;

 private:
  template <class Task>
  void post(Task task) {
    loop_.post([self = self_, task = std::move(task)] {
      // A copy, since the task may destroy the link.
      if (const auto current = self->handlers) task(*current);
    });
  }

  void OnReadDone(bool ok) override {
    if (!ok) {
      post([](const auto& to) { to.closed(absl::UnavailableError("the call has ended")); });
      return close(grpc::Status::OK);
    }
    post([beat = request_.beat()](const auto& to) { to.receive(beat); });
    const std::lock_guard lock(mutex_);
    if (!status_) StartRead(&request_);
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    queue_.pop_front();
    if (!ok) queue_.clear();
    if (!queue_.empty()) {
      StartWrite(&queue_.front());
    } else if (status_) {
      Finish(*status_);
    }
  }

  void OnDone() override { const auto last = std::move(self_); }

  EventLoop& loop_;
  std::shared_ptr<PulseReactor> self_;
  v1::PulseRequest request_;
  std::mutex mutex_;
  /// The front one is being written.
  std::deque<v1::PulseResponse> queue_;
  std::optional<grpc::Status> status_;
};

class ServedLink final : public PeerLink {
 public:
  explicit ServedLink(std::shared_ptr<PulseReactor> reactor) : reactor_(std::move(reactor)) {}
  ~ServedLink() override {
    reactor_->handlers.reset();
    reactor_->close(grpc::Status::OK);
  }

  void send(Sent beat) override { reactor_->send(*beat); }

 private:
  std::shared_ptr<PulseReactor> reactor_;
};

class PeerPort::Service final : public v1::PeerService::CallbackService {
 public:
  Service(EventLoop& loop, const Address& address, const Tls& tls, const std::string& key,
          Accept accept, Accept accept_question)
      : authenticator_(Tokens::parse(key, "the agent's key")),
        loop_(loop),
        accept_(std::make_shared<Accept>(std::move(accept))),
        accept_question_(accept_question ? std::make_shared<Accept>(std::move(accept_question))
                                         : accept_),
        server_(address, "the other hosts' agents", tls, authenticator_, {this}) {}

  PulseCall* Pulse(grpc::CallbackServerContext* context) override {
    auto reactor = std::make_shared<PulseReactor>(loop_);
    reactor->keep_until_done();
    if (const auto grant = authenticator_.check(*context); !grant.ok()) {
      reactor->close(to_grpc(grant.status()));
      return reactor.get();
    }
    // The read starts first, so that nothing can finish the call before it. It completes only once
    // this has returned, and so its message comes to the loop second.
    reactor->start();
    const bool locates = context->client_metadata().contains(kLocateKey);
    loop_.post([reactor, alive = std::weak_ptr(locates ? accept_question_ : accept_)] {
      const auto accept = alive.lock();
      if (!accept) return;
      reactor->handlers.emplace();
      PeerLink::Handlers handlers = (*accept)(std::make_unique<ServedLink>(reactor));
      if (reactor->handlers) reactor->handlers = std::move(handlers);
    });
    return reactor.get();
  }

  [[nodiscard]] int port() const { return server_.address().port; }

 private:
  Authenticator authenticator_;
  EventLoop& loop_;
  const std::shared_ptr<Accept> accept_;
  const std::shared_ptr<Accept> accept_question_;
  RpcServer server_;
};

PeerPort::PeerPort(EventLoop& loop, const Address& address, const Tls& tls, const std::string& key,
                   Accept accept, Accept accept_question)
    : service_(std::make_unique<Service>(loop, address, tls, key, std::move(accept),
                                         std::move(accept_question))) {}

PeerPort::~PeerPort() = default;

int PeerPort::port() const { return service_->port(); }

}  // namespace farside::services
