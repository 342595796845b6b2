#include "common/names.hpp"
#include "control/admin.hpp"
#include "control/admin_streams.hpp"
#include "control/services.hpp"
#include "farside/v1/admin.grpc.pb.h"
#include "rpc/status.hpp"

namespace farside::services {
namespace {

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
  Reactor* DescribeJob(Context* context, const v1::DescribeJobRequest* request,
                       v1::DescribeJobResponse* response) override {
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
  grpc::ServerWriteReactor<v1::WatchJobsResponse>* WatchJobs(
      Context* context, const v1::WatchJobsRequest* request) override {
    return start_watch(core_, authenticator_, *context, *request);
  }
  grpc::ServerWriteReactor<v1::BackUpHistoryResponse>* BackUpHistory(
      Context* context, const v1::BackUpHistoryRequest* /*request*/) override {
    return start_backup(core_.history(), authenticator_, *context);
  }

 private:
  /// A call that waits for agents is not cut short when its caller goes: it is over in a moment.
  template <class Question, class Answer>
  Reactor* serve(Context& context, const Question& request, Answer& response) {
    Reactor* reactor = context.DefaultReactor();
    const auto done = [this, reactor, &context, &response](const absl::Status& status) {
      if (status.ok()) audit(context, response);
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

  void audit(const Context& /*context*/, const google::protobuf::Message& /*response*/) {}
  void audit(const Context& context, const v1::AbortJobResponse& response) {
    const v1::Job& job = response.job();
    authenticator_.audit(AuditLog::Kind::kAction, context,
                         concat("abort of job ", quote(job.name()), " attempt ", job.attempt(),
                                " of ", quote(job.owner())),
                         absl::OkStatus());
  }

  Core& core_;
  Authenticator& authenticator_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_admin_service(Core& core, Authenticator& authenticator) {
  return std::make_unique<AdminMethods>(core, authenticator);
}

}  // namespace farside::services
