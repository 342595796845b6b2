#include "control/client_barriers.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"
#include "control/rank_set.hpp"

namespace farside::services {

TimePoint ClientBarriers::arrive(Call& call, const v1::BarrierRequest& request, TimePoint now) {
  check_name("job", request.job());
  check_name("barrier", request.name());
  check_rank(request.rank(), request.size());
  if (places_.size() == kMaxWaiters || std::cmp_greater(request.size(), kMaxWaiters)) {
    fail(ErrorCode::kExhausted, "at most ", kMaxWaiters, " callers can wait at barriers");
  }
  const auto barrier =
      open_.try_emplace({request.job(), request.name()}, Open{request.size()}).first;
  auto& [size, waiters] = barrier->second;
  if (size != request.size()) {
    fail(ErrorCode::kMismatch, "callers disagree on the size of barrier ", quote(request.name()),
         ": ", size, " and ", request.size());
  }
  const TimePoint deadline =
      now + (request.has_timeout() ? from_proto(request.timeout()) : std::chrono::minutes(1));
  if (!waiters.try_emplace(request.rank(), Waiter{&call, deadline}).second) {
    fail(ErrorCode::kAlreadyExists, "rank ", request.rank(), " already waits at barrier ",
         quote(request.name()));
  }
  places_[&call] = {barrier, request.rank()};
  if (std::ssize(waiters) == size) release(barrier, absl::OkStatus());
  return deadline;
}

void ClientBarriers::withdraw(Call& call) {
  const auto place = places_.extract(&call);
  if (!place) return;
  const auto [barrier, rank] = place.mapped();
  barrier->second.waiters.erase(rank);
  if (barrier->second.waiters.empty()) open_.erase(barrier);
}

TimePoint ClientBarriers::expire(TimePoint now) {
  TimePoint next = kNever;
  for (auto barrier = open_.begin(); barrier != open_.end();) {
    const auto& [size, waiters] = barrier->second;
    TimePoint deadline = kNever;
    for (const auto& [rank, waiter] : waiters) deadline = std::min(deadline, waiter.deadline);
    if (deadline > now) {
      next = std::min(next, deadline);
      ++barrier;
      continue;
    }
    RankSet arrived(size);
    for (const auto& [rank, waiter] : waiters) arrived.insert(rank);
    barrier = release(barrier, absl::DeadlineExceededError(describe_barrier_timeout(
                                   barrier->first.second, arrived.missing())));
  }
  return next;
}

ClientBarriers::Barriers::iterator ClientBarriers::release(Barriers::iterator barrier,
                                                           const absl::Status& status) {
  for (const auto& [rank, waiter] : barrier->second.waiters) {
    places_.erase(waiter.call);
    waiter.call->close(status);
  }
  return open_.erase(barrier);
}

}  // namespace farside::services
