#include "control/rank_barriers.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"

namespace farside::services {
namespace {

Response announce(const v1::BarrierPassed& pass) {
  return make_response([&](auto& response) { *response.mutable_barrier_passed() = pass; });
}

}  // namespace

void RankBarriers::reconcile(const v1::Registration& registration, Stream& stream) {
  std::uint64_t seen = 0;
  for (const v1::BarrierPassed& pass : registration.barriers()) {
    record(pass);
    seen = pass.generation();
  }
  for (const v1::BarrierPassed& pass : log_.recent()) {
    if (pass.generation() > seen) stream.send(announce(pass));
  }
}

void RankBarriers::arrive(const v1::Arrival& arrival, std::span<const int> ranks, TimePoint now) {
  check_name("barrier", arrival.name());
  for (const v1::BarrierPassed& pass : log_.recent()) {
    if (pass.generation() > arrival.generation() && pass.name() == arrival.name()) return;
  }
  auto found = open_.find(arrival.name());
  if (found == open_.end()) {
    if (open_.size() == kMaxOpenBarriers) {
      fail(ErrorCode::kTooLarge, "ranks wait at more than ", kMaxOpenBarriers,
           " different control barriers, such as ", quote(open_.begin()->first), " and ",
           quote(arrival.name()), "; all ranks must use the same name");
    }
    found = open_.emplace(arrival.name(), Open{RankSet(size_)}).first;
  }
  Open& barrier = found->second;
  barrier.deadline = std::min(barrier.deadline, now + from_proto(arrival.timeout()));
  for (const int rank : ranks) barrier.arrived.insert(rank);
  if (!barrier.arrived.complete()) return;

  v1::BarrierPassed pass;
  pass.set_name(arrival.name());
  pass.set_generation(log_.generation() + 1);
  record(pass);
}

void RankBarriers::record(const v1::BarrierPassed& pass) {
  if (!log_.add(pass)) return;
  open_.erase(pass.name());
  broadcast_(announce(pass));
}

void RankBarriers::expire(TimePoint now) {
  std::erase_if(open_, [&](const auto& entry) {
    if (entry.second.deadline > now) return false;
    broadcast_(make_response([&](v1::AttachResponse& response) {
      v1::BarrierFailed& failed = *response.mutable_barrier_failed();
      failed.set_name(entry.first);
      *failed.mutable_missing() = to_ranges(entry.second.arrived.missing());
    }));
    return true;
  });
}

TimePoint RankBarriers::next_deadline() const {
  TimePoint next = kNever;
  for (const auto& [name, barrier] : open_) next = std::min(next, barrier.deadline);
  return next;
}

}  // namespace farside::services
