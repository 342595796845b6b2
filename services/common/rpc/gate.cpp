#include "common/rpc/gate.hpp"

#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

#include <mutex>
#include <optional>

#include "base/text.hpp"

namespace farside::services {
namespace {

namespace rpc = grpc::experimental;

/// An interceptor cannot end a call, and gRPC's metadata processors need TLS. So this replaces each
/// answer with the protocol's own error response, and then the final status.
class ReflectionGuard final : public rpc::Interceptor {
 public:
  ReflectionGuard(Gate& gate, grpc::ServerContextBase& context) : gate_(gate), context_(context) {}

  void Intercept(rpc::InterceptorBatchMethods* batch) override {
    using Hook = rpc::InterceptionHookPoints;
    if (batch->QueryInterceptionHookPoint(Hook::PRE_SEND_MESSAGE) && !verdict().ok()) {
      const auto* answer = static_cast<const google::protobuf::Message*>(batch->GetSendMessage());
      refusal_.reset(answer->New());
      google::protobuf::TextFormat::ParseFromString(
          concat("error_response { error_code: ", static_cast<int>(verdict().error_code()),
                 " error_message: \"", verdict().error_message(), "\" }"),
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
    if (!verdict_) verdict_ = to_grpc(gate_.check(context_).status());
    return *verdict_;
  }

  Gate& gate_;
  grpc::ServerContextBase& context_;
  std::optional<grpc::Status> verdict_;
  std::unique_ptr<google::protobuf::Message> refusal_;
};

class ReflectionGuardFactory final : public rpc::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionGuardFactory(Gate& gate) : gate_(gate) {}

  rpc::Interceptor* CreateServerInterceptor(rpc::ServerRpcInfo* call) override {
    if (call->method() == nullptr ||
        !std::string_view(call->method()).starts_with("/grpc.reflection.") ||
        !std::string_view(call->method()).ends_with("/ServerReflectionInfo")) {
      return nullptr;
    }
    return new ReflectionGuard(gate_, *call->server_context());  // gRPC deletes it.
  }

 private:
  Gate& gate_;
};

}  // namespace

absl::StatusOr<Grant> Gate::check(const grpc::ServerContextBase& context) {
  const auto shown = context.client_metadata().find(kAuthorizationKey);
  const bool missing = shown == context.client_metadata().end();
  if (!missing) {
    const std::shared_lock lock(mutex_);
    if (auto grant = tokens_.find({shown->second.data(), shown->second.size()})) return *grant;
  }
  ++denied_;
  return absl::UnauthenticatedError(
      missing ? "the call has no token; send the header 'authorization: Bearer TOKEN'"
              : "the token is wrong; give the service's own in FARSIDE_TOKEN or --token-file");
}

void Gate::replace(Tokens tokens) {
  const std::lock_guard lock(mutex_);
  tokens_ = std::move(tokens);
}

std::unique_ptr<rpc::ServerInterceptorFactoryInterface> Gate::reflection_guard() {
  return std::make_unique<ReflectionGuardFactory>(*this);
}

}  // namespace farside::services
