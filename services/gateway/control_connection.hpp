#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "auth/access.hpp"
#include "farside/v1/admin.pb.h"

namespace farside::services {

/// A gateway's calls to its control service, with its own token. Thread-safe. A call that fails
/// throws a `StatusError` that is fit for the gateway's client.
class ControlConnection {
 public:
  explicit ControlConnection(Access access) : access_(std::move(access)) {}

  void set_authorization(std::string authorization);

  /// What the gateway's token may do; no scopes if the service does not know it. Empty if the
  /// service cannot be asked.
  std::optional<v1::GetAccessResponse> own_access();

  v1::LocateExposuresResponse call(const v1::LocateExposuresRequest& request);
  v1::GetGroupResponse call(const v1::GetGroupRequest& request);
  v1::AnnounceGatewayResponse call(const v1::AnnounceGatewayRequest& request);
  v1::ListJobsResponse call(const v1::ListJobsRequest& request);
  v1::GetJobResponse call(const v1::GetJobRequest& request);
  v1::DiagnoseJobResponse call(const v1::DiagnoseJobRequest& request);

 private:
  struct Connection;

  template <class Answer, class Method, class Question>
  Answer ask(Method method, const Question& question);

  Access access_;
  std::mutex mutex_;
  std::shared_ptr<Connection> connection_;
};

}  // namespace farside::services
