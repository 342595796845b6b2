#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "auth/access.hpp"
#include "client/options.hpp"
#include "common/jobs.hpp"
#include "farside/v1/admin.pb.h"

namespace farside::services {

/// Calls one control service's `AdminService`, and waits for the answers. A call that fails throws
/// `Error`, with `kUnreachable` if the service did not answer and `kDenied` if it refused the
/// token.
class AdminClient {
 public:
  explicit AdminClient(const Access& access);

  /// The service that the options name, or else those embedded in this user's jobs.
  static std::vector<AdminClient> all(const AdminOptions& options);
  /// Unless the options name a service, those embedded in this user's running Slurm steps.
  static std::vector<AdminClient> in_slurm(const AdminOptions& options);
  /// Of all these, the one that has the options' job.
  static AdminClient for_job(const AdminOptions& options);

  /// The first `most` of all pages.
  [[nodiscard]] std::vector<v1::Job> jobs(v1::ListJobsRequest request, int most) const;
  /// A service of the first release gives only the `job` in it.
  [[nodiscard]] v1::JobRecord describe(const std::string& name, std::uint64_t attempt) const;
  [[nodiscard]] v1::Job job(const std::string& name, std::uint64_t attempt) const;
  [[nodiscard]] std::vector<v1::RankState> ranks(
      const std::string& job, bool include_events,
      const std::optional<v1::RankRange>& only = std::nullopt) const;
  [[nodiscard]] v1::DiagnoseJobResponse diagnose(
      const std::string& job, std::uint64_t attempt,
      const std::optional<v1::RankRange>& only = std::nullopt, bool with_stacks = false) const;
  void back_up(const std::function<void(std::string_view)>& write) const;
  [[nodiscard]] v1::AbortJobResponse abort(const v1::AbortJobRequest& request) const;
  [[nodiscard]] v1::GetAccessResponse access() const;

  /// The gateways that it knows. It waits for one that is starting.
  [[nodiscard]] std::vector<Access> gateways() const;

  /// Returns when `see` returns false, or the service ends the watch in good order.
  void watch(const v1::WatchJobsRequest& request,
             const std::function<bool(const v1::WatchJobsResponse&)>& see) const;

  [[nodiscard]] const std::string& address() const;

 private:
  struct Channel;
  std::shared_ptr<const Channel> channel_;
};

Access access_to(const Address& address, const Credentials& credentials);

}  // namespace farside::services
