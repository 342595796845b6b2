#pragma once

#include <functional>

#include "auth/grant.hpp"
#include "control/coordinator.hpp"

namespace farside::services {

/// One call of `AdminService`, by a caller who holds `grant`. Each method either throws `Error`, or
/// fills in the response and calls `done` once, perhaps later.
class AdminCall {
 public:
  using Done = std::function<void(const absl::Status&)>;

  AdminCall(Coordinator& coordinator, const Grant& grant, Done done)
      : coordinator_(coordinator), grant_(grant), done_(std::move(done)) {}

  void serve(const v1::ListJobsRequest& request, v1::ListJobsResponse& response);
  void serve(const v1::GetJobRequest& request, v1::GetJobResponse& response);
  void serve(const v1::DescribeJobRequest& request, v1::DescribeJobResponse& response);
  void serve(const v1::ListRanksRequest& request, v1::ListRanksResponse& response);
  void serve(const v1::DiagnoseJobRequest& request, v1::DiagnoseJobResponse& response);
  void serve(const v1::AbortJobRequest& request, v1::AbortJobResponse& response);
  void serve(const v1::GetAccessRequest& request, v1::GetAccessResponse& response);
  void serve(const v1::LocateExposuresRequest& request, v1::LocateExposuresResponse& response);
  void serve(const v1::GetGroupRequest& request, v1::GetGroupResponse& response);
  void serve(const v1::AnnounceGatewayRequest& request, v1::AnnounceGatewayResponse& response);
  void serve(const v1::FindGatewaysRequest& request, v1::FindGatewaysResponse& response);

 private:
  /// An embedded service has no owners, and counts everybody who could have started the job.
  [[nodiscard]] bool owns_or_administers(const std::string& owner) const;
  /// Takes out what the caller may not see.
  void redact(Record& record) const;
  /// A job that runs, or null, and then the call is over.
  const Attempt* find_running(const std::string& name) const;
  /// The attempt of this name that has agents, or null. Checks the name and the caller's right.
  const Attempt* find_live(Scope scope, const std::string& name, std::uint64_t attempt) const;
  /// Of a live or an ended attempt. If there is none, the call is over.
  std::optional<Record> find_record(const std::string& name, std::uint64_t attempt) const;
  void refuse_as_not_live(const std::string& name, std::uint64_t attempt,
                          absl::StatusCode if_away = absl::StatusCode::kFailedPrecondition) const;

  Coordinator& coordinator_;
  const Grant& grant_;
  Done done_;
};

}  // namespace farside::services
