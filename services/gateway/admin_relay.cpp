#include "common/jobs.hpp"
#include "farside/v1/admin.grpc.pb.h"
#include "gateway/services.hpp"

namespace farside::services {
namespace {

class AdminRelay final : public v1::AdminService::Service {
 public:
  using Context = grpc::ServerContext;

  AdminRelay(GatewayParts& parts, Authenticator& authenticator)
      : parts_(parts), authenticator_(authenticator) {}

  grpc::Status ListJobs(Context* context, const v1::ListJobsRequest* request,
                        v1::ListJobsResponse* response) override {
    return run_call(parts_, authenticator_, *context, [&](GatewayCall&, const Grant& grant) {
      grant.require(Scope::kRead);
      // A page token names a job, so it is passed on only where the caller may know that.
      v1::ListJobsRequest question = *request;
      do {
        const v1::ListJobsResponse page = parts_.control.call(question);
        for (const v1::Job& job : page.jobs()) {
          if (!grant.covers(job.name())) continue;
          v1::Job& listed = *response->add_jobs() = job;
          if (!grant.owns_or_administers(job.owner(), false)) hide_ranks_words(listed);
        }
        question.set_page_token(page.next_page_token());
        response->set_filtered(page.filtered());
      } while (!grant.jobs.empty() && !question.page_token().empty());
      response->set_next_page_token(question.page_token());
    });
  }
  grpc::Status GetJob(Context* context, const v1::GetJobRequest* request,
                      v1::GetJobResponse* response) override {
    return relay(*context, *request, *response);
  }
  grpc::Status DiagnoseJob(Context* context, const v1::DiagnoseJobRequest* request,
                           v1::DiagnoseJobResponse* response) override {
    return relay(*context, *request, *response);
  }
  grpc::Status FindGateways(Context* context, const v1::FindGatewaysRequest* /*request*/,
                            v1::FindGatewaysResponse* response) override {
    // An empty address is this one.
    return run_call(parts_, authenticator_, *context,
                    [&](GatewayCall&, const Grant&) { response->add_addresses(); });
  }

 private:
  template <class Question, class Answer>
  grpc::Status relay(Context& context, const Question& request, Answer& response) {
    return run_call(parts_, authenticator_, context, [&](GatewayCall&, const Grant& grant) {
      grant.require(Scope::kRead, request.job());
      // The control service would judge that by this gateway's own token.
      if constexpr (std::is_same_v<Question, v1::DiagnoseJobRequest>) {
        if (request.include_stacks()) refuse_argument("ask the control service itself for stacks");
      }
      response = parts_.control.call(request);
      if (grant.owns_or_administers(response.job().owner(), false)) return;
      if constexpr (std::is_same_v<Question, v1::DiagnoseJobRequest>) {
        hide_ranks_words(*response.mutable_job(), response.mutable_findings());
      } else {
        hide_ranks_words(*response.mutable_job());
      }
    });
  }

  GatewayParts& parts_;
  Authenticator& authenticator_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_admin_relay(GatewayParts& parts, Authenticator& authenticator) {
  return std::make_unique<AdminRelay>(parts, authenticator);
}

}  // namespace farside::services
