#include <deque>

#include "common/status.hpp"
#include "control/services.hpp"
#include "farside/v1/bootstrap.grpc.pb.h"

namespace farside::services {
namespace {

absl::Status permission(const absl::StatusOr<Grant>& grant, Scope scope, const std::string& job) {
  try {
    if (grant.ok()) grant->require(scope, job);
    return grant.status();
  } catch (const Error& error) {
    return to_status(error);
  }
}

class AttachReactor final : public grpc::ServerBidiReactor<v1::AttachRequest, v1::AttachResponse>,
                            public Stream {
 public:
  AttachReactor(Core& core, absl::StatusOr<Grant> grant) : core_(core), grant_(std::move(grant)) {
    if (grant_.ok()) {
      core_.count_streams(1);
      StartRead(&request_);
    } else {
      Finish(to_grpc(grant_.status()));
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
      if (ok && request_.has_registration()) {
        const absl::Status allowed =
            permission(grant_, Scope::kJoin, request_.registration().job());
        if (!allowed.ok()) return close(allowed);
      }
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
    if (grant_.ok()) {
      core_.with([this](Coordinator& coordinator) { coordinator.detach(*this); });
      core_.count_streams(-1);
    }
    delete this;
  }

 private:
  Core& core_;
  absl::StatusOr<Grant> grant_;
  v1::AttachRequest request_;
  /// The front one is being written.
  std::deque<Response> queue_;
  std::optional<grpc::Status> status_;
};

class BarrierReactor final : public grpc::ServerUnaryReactor, public Call {
 public:
  BarrierReactor(Core& core, const absl::Status& admission, const v1::BarrierRequest& request)
      : core_(core), closed_(!admission.ok()) {
    if (closed_) {
      Finish(to_grpc(admission));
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

class BootstrapFace final : public v1::BootstrapService::CallbackService {
 public:
  BootstrapFace(Core& core, Gate& gate) : core_(core), gate_(gate) {}

  // gRPC owns a reactor until its OnDone.
  AttachReactor* Attach(grpc::CallbackServerContext* context) override {
    return new AttachReactor(core_, gate_.check(*context));
  }
  BarrierReactor* Barrier(grpc::CallbackServerContext* context, const v1::BarrierRequest* request,
                          v1::BarrierResponse* /*response*/) override {
    return new BarrierReactor(
        core_, permission(gate_.check(*context), Scope::kWrite, request->job()), *request);
  }

 private:
  Core& core_;
  Gate& gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_bootstrap_service(Core& core, Gate& gate) {
  return std::make_unique<BootstrapFace>(core, gate);
}

}  // namespace farside::services
