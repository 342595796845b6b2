#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "agent/control_client.hpp"
#include "bootstrap/messages.hpp"

namespace farside::services {

/// The ranks of this host that wait at control barriers. Their arrivals go out together, so that
/// the control service's load does not grow with the ranks.
class BarrierAggregator {
 public:
  using Answer = std::function<void(int rank, const bootstrap::ControlBarrierDone&)>;

  BarrierAggregator(EventLoop& loop, ControlClient& client, std::size_t local_ranks, Answer answer)
      : loop_(loop), client_(client), local_ranks_(local_ranks), answer_(std::move(answer)) {}

  void arrive(int rank, const bootstrap::ControlBarrier& call);
  void pass(const std::string& name);
  void fail(const std::string& name, std::span<const int> missing);

  /// The name of a barrier at which `rank` waits.
  [[nodiscard]] std::optional<std::string> awaited_by(int rank) const;

 private:
  struct Waiter {
    std::uint64_t call;
    TimePoint deadline;
    bool sent = false;
  };
  struct Open {
    explicit Open(EventLoop& loop) : batch(loop), silence(loop) {}
    [[nodiscard]] TimePoint deadline() const;

    std::map<int, Waiter> waiters;
    Timer batch;
    /// Ends the wait if the control service does not.
    Timer silence;
  };

  void send_arrivals(const std::string& name);
  void watch_for_silence(const std::string& name);
  void answer_all(const std::string& name, bootstrap::ControlBarrierDone result);

  EventLoop& loop_;
  ControlClient& client_;
  std::size_t local_ranks_;
  Answer answer_;
  std::map<std::string, Open> open_;
};

}  // namespace farside::services
