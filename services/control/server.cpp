#include "control/server.hpp"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/failure.hpp"
#include "common/limits.hpp"
#include "control/control_metrics.hpp"
#include "control/gate.hpp"
#include "farside/v1/bootstrap.grpc.pb.h"

namespace farside::services {
namespace {

grpc::Status to_grpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

/// The coordinator behind one lock, with the thread that watches its deadlines. The lock also
/// guards the reactors, which is safe because gRPC never runs a reaction from inside a call that
/// starts an operation.
class Core {
 public:
  explicit Core(CoordinatorOptions options)
      : coordinator_(std::move(options)), timer_([this] { watch_deadlines(); }) {}

  ~Core() {
    with([this](Coordinator&) { stopping_ = true; });
    deadline_moved_.notify_one();
    timer_.join();
  }

  template <class Action>
  void with(Action action) {
    const std::lock_guard lock(mutex_);
    const TimePoint before = coordinator_.next_deadline();
    action(coordinator_);
    if (coordinator_.next_deadline() < before) deadline_moved_.notify_one();
  }

  void count_streams(int change) {
    const std::lock_guard lock(mutex_);
    streams_ += change;
    if (streams_ == 0) drained_.notify_all();
  }

  void drain(Duration limit) {
    std::unique_lock lock(mutex_);
    drained_.wait_for(lock, limit, [this] { return streams_ == 0; });
  }

 private:
  void watch_deadlines() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      const TimePoint deadline = coordinator_.next_deadline();
      if (deadline <= Clock::now()) {
        coordinator_.expire();
      } else {
        deadline_moved_.wait_until(lock, deadline);
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable deadline_moved_;
  std::condition_variable drained_;
  Coordinator coordinator_;
  int streams_ = 0;
  bool stopping_ = false;
  std::thread timer_;
};

class AttachReactor final : public grpc::ServerBidiReactor<v1::AttachRequest, v1::AttachResponse>,
                            public Stream {
 public:
  AttachReactor(Core& core, const grpc::Status& admission)
      : core_(core), admitted_(admission.ok()) {
    if (admitted_) {
      core_.count_streams(1);
      StartRead(&request_);
    } else {
      Finish(admission);
    }
  }

  void send(Response response) override {
    if (status_) return;
    queue_.push_back(std::move(response));
    if (queue_.size() == 1) StartWrite(queue_.front().get());
  }

  void close(const absl::Status& status) override {
    if (status_) return;
    status_ = to_grpc(status);
    if (queue_.empty()) Finish(*status_);
  }

  void OnReadDone(bool ok) override {
    core_.with([&](Coordinator& coordinator) {
      if (status_) return;
      if (ok) {
        coordinator.receive(*this, request_);
      } else {
        coordinator.detach(*this);
        close(absl::CancelledError("the agent ended its stream"));
      }
      if (!status_) StartRead(&request_);
    });
  }

  void OnWriteDone(bool ok) override {
    core_.with([&](Coordinator&) {
      queue_.pop_front();
      if (!ok) queue_.clear();
      if (!queue_.empty()) {
        StartWrite(queue_.front().get());
      } else if (status_) {
        Finish(*status_);
      }
    });
  }

  void OnDone() override {
    if (admitted_) {
      core_.with([this](Coordinator& coordinator) { coordinator.detach(*this); });
      core_.count_streams(-1);
    }
    delete this;
  }

 private:
  Core& core_;
  bool admitted_;
  v1::AttachRequest request_;
  /// The front one is being written.
  std::deque<Response> queue_;
  std::optional<grpc::Status> status_;
};

class BarrierReactor final : public grpc::ServerUnaryReactor, public Call {
 public:
  BarrierReactor(Core& core, const grpc::Status& admission, const v1::BarrierRequest& request)
      : core_(core), closed_(!admission.ok()) {
    if (closed_) {
      Finish(admission);
    } else {
      core_.with([&](Coordinator& coordinator) { coordinator.arrive(*this, request); });
    }
  }

  void close(const absl::Status& status) override {
    if (!std::exchange(closed_, true)) Finish(to_grpc(status));
  }

  void OnCancel() override {
    core_.with([this](Coordinator& coordinator) {
      coordinator.withdraw(*this);
      close(absl::CancelledError());
    });
  }

  void OnDone() override { delete this; }

 private:
  Core& core_;
  bool closed_;
};

}  // namespace

class ControlServer::Service final : public v1::BootstrapService::CallbackService {
 public:
  Service(Tokens tokens, CoordinatorOptions options)
      : gate(std::move(tokens)), core(std::move(options)) {}

  // gRPC owns a reactor until its OnDone.
  AttachReactor* Attach(grpc::CallbackServerContext* context) override {
    return new AttachReactor(core, gate.check(*context));
  }
  BarrierReactor* Barrier(grpc::CallbackServerContext* context, const v1::BarrierRequest* request,
                          v1::BarrierResponse* /*response*/) override {
    return new BarrierReactor(core, gate.check(*context), *request);
  }

  Gate gate;
  Core core;
  std::unique_ptr<grpc::Server> server;
};

ControlServer::ControlServer(Address address, Tokens tokens, CoordinatorOptions options)
    : address_(std::move(address)),
      service_(std::make_unique<Service>(std::move(tokens), std::move(options))) {
  check_can_listen(address_, "the control service");
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  grpc::ServerBuilder builder;
  const auto keepalive = static_cast<int>(kKeepaliveInterval.count());
  // By default two servers would silently share a port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, keepalive / 2);
  builder.AddListeningPort(address_.text(), grpc::InsecureServerCredentials(), &address_.port);
  builder.RegisterService(service_.get());
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> guards;
  guards.push_back(service_->gate.reflection_guard());
  builder.experimental().SetInterceptorCreators(std::move(guards));

  const std::string wanted = address_.text();
  service_->server = builder.BuildAndStart();
  if (!service_->server) {
    fail(ErrorCode::kSystem, "cannot listen on ", wanted, " for the control service");
  }
}

ControlServer::~ControlServer() {
  // A deadline that has passed cancels the calls in progress. Their agents will reconnect.
  service_->server->Shutdown(std::chrono::system_clock::now());
}

Metrics ControlServer::metrics() const {
  ControlSummary summary;
  service_->core.with([&](const Coordinator& coordinator) { summary = coordinator.summary(); });
  return control_metrics(summary, service_->gate.denied());
}

void ControlServer::drain(Duration limit) const { service_->core.drain(limit); }

}  // namespace farside::services
