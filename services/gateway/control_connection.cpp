#include "gateway/control_connection.hpp"

#include "farside/v1/admin.grpc.pb.h"
#include "gateway/status_error.hpp"
#include "rpc/endpoints.hpp"

namespace farside::services {

using AdminStub = v1::AdminService::Stub;

struct ControlConnection::Connection {
  explicit Connection(const Access& access) : stub(open_channel(access)) {}
  AdminStub stub;
};

template <class Answer, class Method, class Question>
Answer ControlConnection::ask(Method method, const Question& question) {
  std::unique_lock lock(mutex_);
  if (!connection_) connection_ = std::make_shared<Connection>(access_);
  const std::shared_ptr<Connection> connection = connection_;
  const Access access = access_;
  grpc::ClientContext context;
  context.AddMetadata(kAuthorizationKey, access_.authorization);
  lock.unlock();

  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(5));
  Answer answer;
  const grpc::Status status =
      explain_status((connection->stub.*method)(&context, question, &answer), access);
  // A fresh channel does not wait out gRPC's back-off.
  if (const auto code = status.error_code(); code == grpc::UNAVAILABLE ||
                                             code == grpc::DEADLINE_EXCEEDED ||
                                             code == grpc::UNAUTHENTICATED) {
    lock.lock();
    connection_.reset();
  }
  switch (status.error_code()) {
    case grpc::OK: return answer;
    case grpc::UNAVAILABLE:
    case grpc::DEADLINE_EXCEEDED:
      refuse(absl::StatusCode::kUnavailable, "the gateway cannot reach the control service at ",
             access_.address.text(), ": ", status.error_message());
    case grpc::UNAUTHENTICATED:
      if constexpr (std::is_same_v<Answer, v1::GetAccessResponse>) return {};
      refuse(absl::StatusCode::kUnavailable,
             "the control service does not know the gateway's own token");
    case grpc::PERMISSION_DENIED:
      refuse(absl::StatusCode::kPermissionDenied,
             "the control service refuses the gateway's own token: ", status.error_message());
    default: refuse(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  }
}

void ControlConnection::set_authorization(std::string authorization) {
  const std::lock_guard lock(mutex_);
  // The service at the other end has proved only that it knows the old one.
  if (access_.authorization != authorization) connection_.reset();
  access_.authorization = std::move(authorization);
}

std::optional<v1::GetAccessResponse> ControlConnection::own_access() {
  try {
    return ask<v1::GetAccessResponse>(&AdminStub::GetAccess, v1::GetAccessRequest());
  } catch (const StatusError&) {
    return std::nullopt;
  }
}

v1::LocateExposuresResponse ControlConnection::call(const v1::LocateExposuresRequest& request) {
  return ask<v1::LocateExposuresResponse>(&AdminStub::LocateExposures, request);
}

v1::GetGroupResponse ControlConnection::call(const v1::GetGroupRequest& request) {
  return ask<v1::GetGroupResponse>(&AdminStub::GetGroup, request);
}

v1::AnnounceGatewayResponse ControlConnection::call(const v1::AnnounceGatewayRequest& request) {
  return ask<v1::AnnounceGatewayResponse>(&AdminStub::AnnounceGateway, request);
}

v1::ListJobsResponse ControlConnection::call(const v1::ListJobsRequest& request) {
  return ask<v1::ListJobsResponse>(&AdminStub::ListJobs, request);
}

v1::GetJobResponse ControlConnection::call(const v1::GetJobRequest& request) {
  return ask<v1::GetJobResponse>(&AdminStub::GetJob, request);
}

v1::DiagnoseJobResponse ControlConnection::call(const v1::DiagnoseJobRequest& request) {
  return ask<v1::DiagnoseJobResponse>(&AdminStub::DiagnoseJob, request);
}

}  // namespace farside::services
