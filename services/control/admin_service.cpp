#include <deque>

#include "common/names.hpp"
#include "control/admin.hpp"
#include "control/services.hpp"
#include "farside/v1/admin.grpc.pb.h"
#include "rpc/status.hpp"

namespace farside::services {
namespace {

class WatchReactor final : public grpc::ServerWriteReactor<v1::WatchJobsResponse>, public Watcher {
 public:
  WatchReactor(Core& core, Authenticator& authenticator, const grpc::ServerContextBase& context,
               std::string job)
      : core_(core), job_(std::move(job)) {
    core_.count_streams(1);
    const absl::StatusOr<Grant> grant = authenticator.check(context);
    core_.with([&](Coordinator& coordinator) {
      if (!follow(grant)) return;
      try {
        coordinator.watches().add(*this);
      } catch (const Error& error) {
        return close(to_status(error));
      }
      StartSendInitialMetadata();
      most_queued_ += coordinator.jobs().size();
      for (const auto& [name, attempt] : coordinator.jobs()) offer(attempt.job());
    });
    if (!grant.ok()) return;
    token_watch_.emplace(authenticator, context, [this](const absl::StatusOr<Grant>& now) {
      core_.with([&](Coordinator&) { follow(now); });
    });
  }

  void offer(const v1::Job& job) override {
    if (status_ || (!job_.empty() && job.name() != job_) || !grant_.covers(job.name())) return;
    if (queue_.size() == most_queued_) {
      return close(absl::ResourceExhaustedError("the watch has fallen too far behind"));
    }
    *queue_.emplace_back().mutable_job() = job;
    if (queue_.size() == 1) write_front();
  }

  void close(const absl::Status& status) override {
    if (status_) return;
    status_ = to_grpc(status);
    if (queue_.empty()) Finish(*status_);
  }

  void OnWriteDone(bool ok) override {
    core_.with([&](Coordinator&) {
      queue_.pop_front();
      if (!ok) queue_.clear();
      if (!queue_.empty()) {
        write_front();
      } else if (status_) {
        Finish(*status_);
      }
    });
  }

  void OnCancel() override {
    core_.with([this](Coordinator&) { close(absl::CancelledError()); });
  }

  void OnDone() override {
    token_watch_.reset();
    core_.with([this](Coordinator& coordinator) { coordinator.watches().remove(*this); });
    core_.count_streams(-1);
    delete this;
  }

 private:
  /// Takes what the caller's token may do now. False if that has ended the watch.
  bool follow(const absl::StatusOr<Grant>& grant) {
    absl::Status allowed = grant.status();
    try {
      if (grant.ok())
        job_.empty() ? grant->require(Scope::kRead) : grant->require(Scope::kRead, job_);
    } catch (const Error& error) {
      allowed = to_status(error);
    }
    if (allowed.ok()) {
      grant_ = *grant;
      return true;
    }
    if (!queue_.empty()) queue_.resize(1);
    close(allowed);
    return false;
  }

  /// The call is not finished while `queue_` has an entry, so this outlives the wait.
  void write_front() {
    core_.once_recorded([this, news = &queue_.front()] { StartWrite(news); });
  }

  Core& core_;
  std::string job_;
  Grant grant_;
  /// The front one is being written.
  std::deque<v1::WatchJobsResponse> queue_;
  std::size_t most_queued_ = 1024;
  std::optional<grpc::Status> status_;
  std::optional<TokenWatch> token_watch_;
};

class AdminMethods final : public v1::AdminService::CallbackService {
 public:
  using Context = grpc::CallbackServerContext;
  using Reactor = grpc::ServerUnaryReactor;

  AdminMethods(Core& core, Authenticator& authenticator)
      : core_(core), authenticator_(authenticator) {}

  Reactor* ListJobs(Context* context, const v1::ListJobsRequest* request,
                    v1::ListJobsResponse* response) override {
    return serve(*context, *request, *response);
  }
  Reactor* GetJob(Context* context, const v1::GetJobRequest* request,
                  v1::GetJobResponse* response) override {
    return serve(*context, *request, *response);
  }
  Reactor* ListRanks(Context* context, const v1::ListRanksRequest* request,
                     v1::ListRanksResponse* response) override {
    return serve(*context, *request, *response);
  }
  Reactor* DiagnoseJob(Context* context, const v1::DiagnoseJobRequest* request,
                       v1::DiagnoseJobResponse* response) override {
    return serve(*context, *request, *response);
  }
  Reactor* AbortJob(Context* context, const v1::AbortJobRequest* request,
                    v1::AbortJobResponse* response) override {
    return serve(*context, *request, *response);
  }
  Reactor* GetAccess(Context* context, const v1::GetAccessRequest* request,
                     v1::GetAccessResponse* response) override {
    if (core_.history() != nullptr) *response->mutable_history() = core_.history()->health();
    return serve(*context, *request, *response);
  }
  Reactor* LocateExposures(Context* context, const v1::LocateExposuresRequest* request,
                           v1::LocateExposuresResponse* response) override {
    return serve(*context, *request, *response);
  }
  Reactor* GetGroup(Context* context, const v1::GetGroupRequest* request,
                    v1::GetGroupResponse* response) override {
    return serve(*context, *request, *response);
  }
  Reactor* AnnounceGateway(Context* context, const v1::AnnounceGatewayRequest* request,
                           v1::AnnounceGatewayResponse* response) override {
    return serve(*context, *request, *response);
  }
  Reactor* FindGateways(Context* context, const v1::FindGatewaysRequest* request,
                        v1::FindGatewaysResponse* response) override {
    return serve(*context, *request, *response);
  }
  // gRPC owns the reactor until its OnDone.
  WatchReactor* WatchJobs(Context* context, const v1::WatchJobsRequest* request) override {
    return new WatchReactor(core_, authenticator_, *context, request->job());
  }

 private:
  /// A call that waits for agents is not cut short when its caller goes: it is over in a moment.
  template <class Question, class Answer>
  Reactor* serve(Context& context, const Question& request, Answer& response) {
    Reactor* reactor = context.DefaultReactor();
    const auto done = [this, reactor](const absl::Status& status) {
      core_.once_recorded([reactor, status] { reactor->Finish(to_grpc(status)); });
    };
    const absl::StatusOr<Grant> grant = authenticator_.check(context);
    if (!grant.ok()) {
      reactor->Finish(to_grpc(grant.status()));
      return reactor;
    }
    core_.with([&](Coordinator& coordinator) {
      try {
        AdminCall(coordinator, *grant, done).serve(request, response);
      } catch (const Error& error) {
        done(to_status(error));
      }
    });
    return reactor;
  }

  Core& core_;
  Authenticator& authenticator_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_admin_service(Core& core, Authenticator& authenticator) {
  return std::make_unique<AdminMethods>(core, authenticator);
}

}  // namespace farside::services
