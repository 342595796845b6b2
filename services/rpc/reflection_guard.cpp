#include "rpc/reflection_guard.hpp"

#include <absl/strings/escaping.h>
#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

#include "base/text.hpp"

namespace farside::services {
namespace {

namespace rpc = grpc::experimental;

/// An interceptor cannot end a call,
/// and a metadata processor would guard health checks too. So this replaces each
/// answer with the protocol's own error response, and then the final status.
class ReflectionGuard final : public rpc::Interceptor {
 public:
  ReflectionGuard(const CallCheck& check, grpc::ServerContextBase& context)
      : check_(check), context_(context) {}

  void Intercept(rpc::InterceptorBatchMethods* batch) override {
    using Hook = rpc::InterceptionHookPoints;
    if (batch->QueryInterceptionHookPoint(Hook::PRE_SEND_MESSAGE) && !verdict().ok()) {
      const auto* answer = static_cast<const google::protobuf::Message*>(batch->GetSendMessage());
      refusal_.reset(answer->New());
      google::protobuf::TextFormat::ParseFromString(
          concat("error_response { error_code: ", static_cast<int>(verdict().error_code()),
                 " error_message: \"", absl::CEscape(verdict().error_message()), "\" }"),
          refusal_.get());
      batch->ModifySendMessage(refusal_.get());
    }
    if (batch->QueryInterceptionHookPoint(Hook::PRE_SEND_STATUS) && !verdict().ok()) {
      batch->ModifySendStatus(verdict());
    }
    batch->Proceed();
  }

 private:
  const grpc::Status& verdict() {
    if (verdict_.ok()) verdict_ = check_(context_);
    return verdict_;
  }

  const CallCheck& check_;
  grpc::ServerContextBase& context_;
  grpc::Status verdict_;
  std::unique_ptr<google::protobuf::Message> refusal_;
};

class ReflectionGuardFactory final : public rpc::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionGuardFactory(CallCheck check) : check_(std::move(check)) {}

  rpc::Interceptor* CreateServerInterceptor(rpc::ServerRpcInfo* call) override {
    if (call->method() == nullptr ||
        !std::string_view(call->method()).starts_with("/grpc.reflection.") ||
        !std::string_view(call->method()).ends_with("/ServerReflectionInfo")) {
      return nullptr;
    }
    return new ReflectionGuard(check_, *call->server_context());  // gRPC deletes it.
  }

 private:
  CallCheck check_;
};

}  // namespace

Interceptors::value_type guard_reflection(CallCheck check) {
  return std::make_unique<ReflectionGuardFactory>(std::move(check));
}

}  // namespace farside::services
