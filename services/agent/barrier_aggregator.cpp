#include "agent/barrier_aggregator.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "common/names.hpp"
#include "common/ranks.hpp"

namespace farside::services {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBatchDelay = 10ms;
constexpr Duration kAnswerGrace = 2s;

}  // namespace

TimePoint BarrierAggregator::Open::deadline() const {
  TimePoint earliest = kNever;
  for (const auto& [rank, waiter] : waiters) earliest = std::min(earliest, waiter.deadline);
  return earliest;
}

void BarrierAggregator::arrive(int rank, const bootstrap::ControlBarrier& call) {
  const std::string& name = call.name;
  const auto found = open_.find(name);
  try {
    check_name("barrier", name);
    if (found == open_.end() && open_.size() == kMaxOpenBarriers) {
      farside::fail(ErrorCode::kExhausted, "ranks already wait at ", kMaxOpenBarriers,
                    " control barriers, which is the limit");
    }
    if (found != open_.end() && found->second.waiters.contains(rank)) {
      farside::fail(ErrorCode::kMisuse, "this rank already waits at control barrier ", quote(name));
    }
  } catch (const Error& error) {
    return answer_(rank, {call.call, false, error.code(), error.what()});
  }

  Open& barrier = open_.try_emplace(name, loop_).first->second;
  const auto timeout = std::clamp<std::chrono::milliseconds>(
      std::chrono::milliseconds(call.timeout_ms), 0ms, kLongestTimeout);
  barrier.waiters[rank] = {call.call, Clock::now() + timeout};
  if (barrier.waiters.size() == local_ranks_) {
    send_arrivals(name);
  } else if (!barrier.batch.pending()) {
    barrier.batch.start(kBatchDelay, [this, name] { send_arrivals(name); });
  }
}

void BarrierAggregator::send_arrivals(const std::string& name) {
  Open& barrier = open_.at(name);
  barrier.batch.cancel();
  std::vector<int> ranks;
  for (auto& [rank, waiter] : barrier.waiters) {
    if (!std::exchange(waiter.sent, true)) ranks.push_back(rank);
  }
  client_.arrive(name, ranks, barrier.deadline());
  watch_for_silence(name);
}

void BarrierAggregator::watch_for_silence(const std::string& name) {
  Open& barrier = open_.at(name);
  barrier.silence.start(barrier.deadline() + kAnswerGrace - Clock::now(), [this, name] {
    client_.give_up(name);
    answer_all(name, {.code = ErrorCode::kUnreachable,
                      .message = concat("control barrier ", quote(name),
                                        " timed out; the control service does not answer")});
  });
}

void BarrierAggregator::pass(const std::string& name) { answer_all(name, {.passed = true}); }

void BarrierAggregator::fail(const std::string& name, std::span<const int> missing) {
  const auto found = open_.find(name);
  if (found == open_.end()) return;
  const std::string message = describe_barrier_timeout(name, missing);
  std::erase_if(found->second.waiters, [&](const auto& entry) {
    const auto& [rank, waiter] = entry;
    if (std::binary_search(missing.begin(), missing.end(), rank)) return false;
    answer_(rank, {waiter.call, false, ErrorCode::kTimeout, message});
    return true;
  });
  if (found->second.waiters.empty()) {
    open_.erase(found);
  } else {
    watch_for_silence(name);
  }
}

std::optional<std::string> BarrierAggregator::awaited_by(int rank) const {
  for (const auto& [name, barrier] : open_) {
    if (barrier.waiters.contains(rank)) return name;
  }
  return std::nullopt;
}

void BarrierAggregator::answer_all(const std::string& name, bootstrap::ControlBarrierDone result) {
  const auto barrier = open_.extract(name);
  if (!barrier) return;
  for (const auto& [rank, waiter] : barrier.mapped().waiters) {
    result.call = waiter.call;
    answer_(rank, result);
  }
}

}  // namespace farside::services
