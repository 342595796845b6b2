#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "common/barrier_log.hpp"
#include "common/time.hpp"
#include "control/rank_set.hpp"
#include "control/stream.hpp"

namespace farside::services {

/// The control barriers of one job's ranks.
class RankBarriers {
 public:
  /// `broadcast` sends to every host of the job.
  RankBarriers(int size, std::function<void(const Response&)> broadcast)
      : size_(size), broadcast_(std::move(broadcast)) {}

  /// Learns the passes that an agent has seen, and sends it those that it has missed.
  void reconcile(const v1::Registration& registration, Stream& stream);

  /// `ranks` are the arrival's, checked. Throws `Error` past a limit.
  void arrive(const v1::Arrival& arrival, std::span<const int> ranks, TimePoint now);

  void expire(TimePoint now);
  [[nodiscard]] TimePoint next_deadline() const;
  [[nodiscard]] std::uint64_t passed() const { return log_.generation(); }

 private:
  struct Open {
    RankSet arrived;
    TimePoint deadline = kNever;
  };

  void record(const v1::BarrierPassed& pass);

  int size_;
  std::function<void(const Response&)> broadcast_;
  std::map<std::string, Open> open_;
  BarrierLog log_;
};

}  // namespace farside::services
