#include "rpc/refusal_audit.hpp"

namespace farside::services {
namespace {

class RefusalAuditor final : public grpc::experimental::Interceptor {
 public:
  RefusalAuditor(Authenticator& authenticator, grpc::experimental::ServerRpcInfo& call)
      : authenticator_(authenticator), call_(call) {}

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(
            grpc::experimental::InterceptionHookPoints::PRE_SEND_STATUS)) {
      authenticator_.note_answer(*call_.server_context());
      note(batch->GetSendStatus());
    }
    batch->Proceed();
  }

 private:
  void note(const grpc::Status& status) {
    const grpc::StatusCode code = status.error_code();
    const std::string_view path = call_.method() != nullptr ? call_.method() : "";
    const std::string_view method = path.substr(path.rfind('/') + 1, 64);
    // An agent is refused for its release or its attempt with the last two.
    const bool refuses =
        code == grpc::UNAUTHENTICATED || code == grpc::PERMISSION_DENIED ||
        code == grpc::RESOURCE_EXHAUSTED || code == grpc::ALREADY_EXISTS ||
        ((code == grpc::FAILED_PRECONDITION || code == grpc::ABORTED) && method == "Attach");
    if (!refuses) return;
    if (code == grpc::PERMISSION_DENIED) authenticator_.count_denial();
    authenticator_.audit(AuditLog::Kind::kRefusal, *call_.server_context(),
                         method.empty() ? "a call" : std::string(method),
                         {static_cast<absl::StatusCode>(code), status.error_message()});
  }

  Authenticator& authenticator_;
  grpc::experimental::ServerRpcInfo& call_;
};

class RefusalAuditors final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit RefusalAuditors(Authenticator& authenticator) : authenticator_(authenticator) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* call) override {
    return new RefusalAuditor(authenticator_, *call);  // gRPC deletes it.
  }

 private:
  Authenticator& authenticator_;
};

}  // namespace

std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> audit_refusals(
    Authenticator& authenticator) {
  return std::make_unique<RefusalAuditors>(authenticator);
}

}  // namespace farside::services
