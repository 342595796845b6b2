
#include <deque>

#include "common/limits.hpp"
#include "common/names.hpp"
#include "control/control_metrics.hpp"
#include "control/services.hpp"
#include "farside/v1/bootstrap.grpc.pb.h"
#include "rpc/probation.hpp"
#include "rpc/status.hpp"

namespace farside::services {
namespace {

absl::Status check_version(const v1::Registration& agent) {
  if (agent.protocol() < kLeastControlProtocol) {
    return absl::FailedPreconditionError(concat("Farside on ", plain_text(agent.host_name()),
                                                " is of an earlier release than the control "
                                                "service; upgrade it there"));
  }
  if (agent.least_protocol() > kControlProtocol) {
    return absl::FailedPreconditionError(
        concat("the control service is of an earlier release than Farside on ",
               plain_text(agent.host_name()), "; upgrade the service"));
  }
  return absl::OkStatus();
}

class AttachReactor final : public grpc::ServerBidiReactor<v1::AttachRequest, v1::AttachResponse>,
                            public Stream {
 public:
  AttachReactor(Core& core, Authenticator& authenticator, const grpc::ServerContextBase& context)
      : core_(core),
        authenticator_(authenticator),
        context_(context),
        peer_(address_of_peer(context.peer()).host) {
    if (const absl::StatusOr<Grant> shown = authenticator.check(context); !shown.ok()) {
      Finish(to_grpc(shown.status()));
      return;
    }
    core_.count_streams(1);
    StartRead(&request_);
    token_watch_.emplace(authenticator, context, [this](const absl::StatusOr<Grant>& now) {
      core_.with([&](Coordinator&) { follow(now); });
    });
  }

  void send(Response response) override {
    if (status_) return;
    queue_.push_back(std::move(response));
    // It does not finish, and so is not destroyed, while `queue_` has anything.
    if (queue_.size() == 1) core_.pace([this] { StartWrite(queue_.front().get()); });
  }

  void note_refusal(const std::string& reason) override {
    authenticator_.audit(AuditLog::Kind::kRefusal, context_, "Attach",
                         absl::ResourceExhaustedError(reason));
  }

  void close(const absl::Status& status) override {
    if (status_) return;
    status_ = to_grpc(status);
    if (queue_.empty()) finish();
  }

  void OnReadDone(bool ok) override {
    core_.with([&](Coordinator& coordinator) {
      if (status_) return;
      if (ok && request_.has_registration()) {
        v1::Registration& agent = *request_.mutable_registration();
        if (agent.unnamed()) agent.set_job(grant.fitted(agent.job()));
        absl::Status allowed = permission(grant, Scope::kJoin, agent.job());
        allowed.Update(check_version(agent));
        if (!allowed.ok()) return close(allowed);
        if (!job_) job_ = agent.job();
      }
      if (ok && request_.has_metrics_address()) check_metrics_address(request_, peer_);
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
        finish();
      }
    });
  }

  void OnDone() override {
    std::unique_ptr<AttachReactor> self(this);
    if (!token_watch_) return;
    token_watch_.reset();
    Core& core = core_;
    core.with([&](Coordinator& coordinator) {
      revoked_ ? coordinator.detach_soon(std::move(self)) : coordinator.detach(*this);
    });
    core.count_streams(-1);
  }

 private:
  /// Takes what the agent's token may do now.
  void follow(const absl::StatusOr<Grant>& now) {
    if (now.ok()) grant = *now;
    const absl::Status allowed = job_ ? permission(now, Scope::kJoin, *job_) : now.status();
    if (allowed.ok() || status_) return;
    revoked_ = true;
    if (!queue_.empty()) queue_.resize(1);
    // A refusal would end a job that is still joining, though its file may have the next token.
    close(absl::UnavailableError(allowed.message()));
  }

  /// A launcher exits on this, and so has seen the job's end.
  void finish() {
    core_.once_recorded([this] { Finish(*status_); });
  }

  Core& core_;
  Authenticator& authenticator_;
  const grpc::ServerContextBase& context_;
  std::string peer_;
  std::optional<std::string> job_;
  v1::AttachRequest request_;
  /// The front one is being written, or waits for `Core::pace`.
  std::deque<Response> queue_;
  std::optional<grpc::Status> status_;
  bool revoked_ = false;
  /// Empty if the call was refused at once.
  std::optional<TokenWatch> token_watch_;
};

class BarrierReactor final : public grpc::ServerUnaryReactor, public Call {
 public:
  BarrierReactor(Core& core, Authenticator& authenticator, const grpc::ServerContextBase& context,
                 const v1::BarrierRequest& request)
      : core_(core) {
    const absl::Status admission =
        permission(authenticator.check(context), Scope::kWrite, request.job());
    if (!admission.ok()) {
      close(admission);
      return;
    }
    core_.with([&](Coordinator& coordinator) { coordinator.arrive(*this, request); });
    token_watch_.emplace(
        authenticator, context, [this, &request](const absl::StatusOr<Grant>& now) {
          const absl::Status allowed = permission(now, Scope::kWrite, request.job());
          if (!allowed.ok()) leave(allowed);
        });
  }

  void close(const absl::Status& status) override {
    if (!std::exchange(closed_, true)) Finish(to_grpc(status));
  }

  void OnCancel() override { leave(absl::CancelledError()); }

  void OnDone() override {
    token_watch_.reset();
    delete this;
  }

 private:
  void leave(const absl::Status& status) {
    core_.with([&](Coordinator& coordinator) {
      coordinator.withdraw(*this);
      close(status);
    });
  }

  Core& core_;
  bool closed_ = false;
  std::optional<TokenWatch> token_watch_;
};

class BootstrapMethods final : public v1::BootstrapService::CallbackService {
 public:
  BootstrapMethods(Core& core, Authenticator& authenticator)
      : core_(core), authenticator_(authenticator) {}

  // gRPC owns a reactor until its OnDone.
  AttachReactor* Attach(grpc::CallbackServerContext* context) override {
    context->AddTrailingMetadata(kProtocolKey, concat(kControlProtocol));
    return new AttachReactor(core_, authenticator_, *context);
  }
  BarrierReactor* Barrier(grpc::CallbackServerContext* context, const v1::BarrierRequest* request,
                          v1::BarrierResponse* /*response*/) override {
    return new BarrierReactor(core_, authenticator_, *context, *request);
  }

 private:
  Core& core_;
  Authenticator& authenticator_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_bootstrap_service(Core& core, Authenticator& authenticator) {
  return std::make_unique<BootstrapMethods>(core, authenticator);
}

}  // namespace farside::services
