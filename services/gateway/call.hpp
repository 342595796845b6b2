#pragma once

#include <absl/status/status.h>

#include <functional>
#include <string>
#include <vector>

#include "auth/grant.hpp"
#include "gateway/counters.hpp"
#include "gateway/plan.hpp"
#include "gateway/rank_requests.hpp"
#include "gateway/revocation.hpp"

namespace farside::services {

/// What all calls of a gateway share.
struct GatewayParts {
  GatewayParts(Access access, std::function<void(const std::string&)> write_log)
      : control(std::move(access)), log(std::move(write_log)) {}

  ControlConnection control;
  Directory directory{control};
  GatewayCounters counters;
  RevokedCalls revoked;
  /// New calls are refused, since their answers might not leave.
  std::atomic<bool> stopping = false;
  std::function<void(const std::string&)> log;
};

/// One client's call: what it may do, and the doing of it. Methods throw `StatusError`
/// or `Error`, which `status_of` turns into the call's end.
class GatewayCall {
 public:
  GatewayCall(GatewayParts& parts, const Grant& grant, const std::atomic<bool>& revoked)
      : parts_(parts), grant_(grant), revoked_(revoked) {}

  /// Throws if the call's token has been removed or narrowed since it began.
  void check_token() const;

  TransferPlan plan(const v1::Region& region);
  TransferPlan plan(detail::Verb verb, const v1::Update& update);
  AtomicPlan plan(const v1::AtomicRequest& request);

  /// Does the plan's action to one piece of its selection. `data` holds the piece's if the
  /// verb takes any, and is spoilt. `earlier` gets the verb's result, if it has one.
  void transfer(const TransferPlan& plan, const Selection& piece, std::string& data,
                std::string& earlier);
  /// Does a get, and hands its pieces to `pass_on` in order, which may change them. The ranks work
  /// on the next piece meanwhile.
  void read(const TransferPlan& plan,
            detail::FunctionRef<void(std::string& data, bool last)> pass_on);
  std::int64_t apply(const AtomicPlan& plan);

  void serve(const v1::ListExposuresRequest& request, v1::ListExposuresResponse& response);
  void serve(const v1::AtomicRequest& request, v1::AtomicResponse& response);
  void serve(const v1::BatchRequest& request, v1::BatchResponse& response);
  void serve(const v1::SendRequest& request, v1::SendResponse& response);

  /// A call that has already changed something ends as ABORTED, which invites no retry.
  [[nodiscard]] absl::Status status_of(const std::exception& failure) const;

  /// A few words for each write that it has asked for.
  [[nodiscard]] const std::vector<std::string>& writes() const { return writes_; }

 private:
  std::shared_ptr<const ResolvedExposure> find(const v1::Region& region);
  /// Calls `visit(owner, share)` for each owner of some of the piece.
  template <class Visit>
  static void for_each_share(const TransferPlan& plan, const Selection& piece, Visit visit);
  /// Null unless it is a get, and one rank has all of it.
  static const RankConnectionPool* only_owner_of_get(const TransferPlan& plan);
  RankRequests new_requests() { return {parts_.directory, may_have_written_}; }
  /// The two halves of `transfer`. `requests` must be finished between them.
  void start(RankRequests& requests, const TransferPlan& plan, const Selection& piece,
             std::string& data, std::string& earlier);
  void conclude(const TransferPlan& plan, const Selection& piece, std::string& earlier);

  GatewayParts& parts_;
  const Grant& grant_;
  const std::atomic<bool>& revoked_;
  std::vector<std::string> writes_;
  bool may_have_written_ = false;
};

/// Throws unless `given` bytes are exactly the plan's.
void check_data_size(const TransferPlan& plan, std::uint64_t given);

}  // namespace farside::services
