#include "gateway/rank_requests.hpp"

#include "gateway/status_error.hpp"

namespace farside::services {

void RankRequests::start(std::shared_ptr<const ResolvedExposure> target, int owner, bool writes,
                         Submit submit) {
  if (target->forgotten) {
    target = directory_.find(target->job, target->exposure().name(), target->exposure().handle());
  }
  const v1::Location& location = target->location;
  const Capability capability{target->exposure().handle(), writes && location.write_key() != 0
                                                               ? location.write_key()
                                                               : location.read_key()};
  RankConnectionPool& pool = *target->pools.at(owner);
  std::shared_ptr<ClientConnection>& connection = connections_[&pool];
  if (!connection) connection = pool.pick();
  const SeqNo seq = submit(*connection, capability);
  in_flight_.push_back({std::move(target), owner, writes, connection.get(), seq});
}

std::optional<RankRequests::Failure> RankRequests::wait() {
  std::optional<Failure> first;
  for (const InFlight& request : in_flight_) {
    const auto [error, applied] = request.connection->finish(request.seq);
    may_have_written_ |= request.writes && applied;
    if (error && !first) first.emplace(request, *error);
  }
  in_flight_.clear();
  connections_.clear();
  return first;
}

void RankRequests::finish() {
  if (const auto failure = wait()) {
    raise(*failure->first.target, failure->first.owner, failure->second);
  }
}

void RankRequests::raise(const ResolvedExposure& target, int owner, const Error& error) {
  const bool stale = error.code() == ErrorCode::kStaleHandle;
  if (!stale && error.code() != ErrorCode::kUnreachable) throw error;
  // The control service may know why: the job has ended, or runs anew.
  try {
    directory_.look_up(target.job, target.exposure().name(), target.exposure().handle());
  } catch (const StatusError& refusal) {
    if (refusal.code() != absl::StatusCode::kUnavailable) throw;
  }
  refuse(stale ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable, "cannot reach ",
         target.title(), " at rank ", target.exposure().owners(owner).rank(), ": ", error.what());
}

}  // namespace farside::services
