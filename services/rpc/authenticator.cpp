#include "rpc/authenticator.hpp"

#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

#include <mutex>

#include "base/text.hpp"
#include "rpc/status.hpp"

namespace farside::services {
namespace {

namespace rpc = grpc::experimental;

/// An interceptor cannot end a call, and gRPC's metadata processors need TLS. So this replaces each
/// answer with the protocol's own error response, and then the final status.
class ReflectionGuard final : public rpc::Interceptor {
 public:
  ReflectionGuard(Authenticator& authenticator, grpc::ServerContextBase& context)
      : authenticator_(authenticator), context_(context) {}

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
    if (verdict_.ok()) verdict_ = to_grpc(authenticator_.check(context_).status());
    return verdict_;
  }

  Authenticator& authenticator_;
  grpc::ServerContextBase& context_;
  grpc::Status verdict_;
  std::unique_ptr<google::protobuf::Message> refusal_;
};

class ReflectionGuardFactory final : public rpc::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionGuardFactory(Authenticator& authenticator) : authenticator_(authenticator) {}

  rpc::Interceptor* CreateServerInterceptor(rpc::ServerRpcInfo* call) override {
    if (call->method() == nullptr ||
        !std::string_view(call->method()).starts_with("/grpc.reflection.") ||
        !std::string_view(call->method()).ends_with("/ServerReflectionInfo")) {
      return nullptr;
    }
    return new ReflectionGuard(authenticator_, *call->server_context());  // gRPC deletes it.
  }

 private:
  Authenticator& authenticator_;
};

std::string_view authorization_of(const grpc::ServerContextBase& context) {
  const auto shown = context.client_metadata().find(kAuthorizationKey);
  if (shown == context.client_metadata().end()) return {};
  return {shown->second.data(), shown->second.size()};
}

}  // namespace

absl::Status permission(const absl::StatusOr<Grant>& grant, Scope scope, const std::string& job) {
  try {
    if (grant.ok()) grant->require(scope, job);
    return grant.status();
  } catch (const Error& error) {
    return to_status(error);
  }
}

absl::StatusOr<Grant> Authenticator::find(std::string_view authorization) {
  const std::shared_lock lock(mutex_);
  if (auto grant = tokens_.find(authorization)) return std::move(*grant);
  return absl::UnauthenticatedError(
      authorization.empty()
          ? "the call has no token; send the header 'authorization: Bearer TOKEN'"
          : "the token is wrong; give the service's own in FARSIDE_TOKEN or --token-file");
}

absl::StatusOr<Grant> Authenticator::check(std::string_view authorization) {
  absl::StatusOr<Grant> grant = find(authorization);
  if (!grant.ok()) ++denied_;
  return grant;
}

absl::StatusOr<Grant> Authenticator::check(const grpc::ServerContextBase& context) {
  return check(authorization_of(context));
}

void Authenticator::replace(Tokens tokens) {
  {
    const std::lock_guard lock(mutex_);
    std::swap(tokens_, tokens);
  }
  const std::lock_guard lock(watches_mutex_);
  for (const auto& tell : watches_) tell();
}

TokenWatch::TokenWatch(Authenticator& authenticator, const grpc::ServerContextBase& context,
                       Review review)
    : authenticator_(authenticator) {
  auto tell = [&authenticator, shown = std::string(authorization_of(context)),
               review = std::move(review)] {
    const absl::StatusOr<Grant> grant = authenticator.find(shown);
    review(grant.ok() ? grant
                      : absl::UnauthenticatedError(
                            "the token has been removed from the service's token file"));
  };
  const std::lock_guard lock(authenticator_.watches_mutex_);
  // The tokens may have been replaced since the call was checked.
  tell();
  place_ = authenticator_.watches_.insert(authenticator_.watches_.end(), std::move(tell));
}

TokenWatch::~TokenWatch() {
  const std::lock_guard lock(authenticator_.watches_mutex_);
  authenticator_.watches_.erase(place_);
}

std::unique_ptr<rpc::ServerInterceptorFactoryInterface> Authenticator::reflection_guard() {
  return std::make_unique<ReflectionGuardFactory>(*this);
}

}  // namespace farside::services
