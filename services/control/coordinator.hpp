#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "control/attempt.hpp"
#include "control/client_barriers.hpp"

namespace farside::services {

struct CoordinatorOptions {
  /// Whether the service lives in an agent.
  bool embedded = false;
  std::size_t max_jobs = 4096;
  /// How many names of ended jobs keep their attempt number and outcome.
  std::size_t remembered_jobs = 4096;
  std::function<TimePoint()> clock = Clock::now;
  /// Gets one line when a job begins and one when it ends.
  std::function<void(const std::string&)> log = [](const std::string&) {};
};

struct ControlSummary {
  std::vector<JobSummary> jobs;
  /// By `finished`, `abandoned` or a cause in lower case.
  std::map<std::string, std::uint64_t> ended;
  std::size_t barrier_waiters = 0;
};

/// The control service's logic: a state machine with no thread, socket or clock of its own. It
/// numbers attempts and hands each request to the one it belongs to. Not thread-safe.
class Coordinator {
 public:
  explicit Coordinator(CoordinatorOptions options) : options_(std::move(options)) {}

  void receive(Stream& stream, const v1::AttachRequest& request);
  void arrive(Call& call, const v1::BarrierRequest& request);

  /// The caller has gone. One of these must be called before a stream or call is destroyed.
  void detach(Stream& stream);
  void withdraw(Call& call) { barriers_.withdraw(call); }

  /// Acts on the timeouts that have run out. Call it no later than `next_deadline()`.
  void expire();
  [[nodiscard]] TimePoint next_deadline() const { return next_deadline_; }

  [[nodiscard]] ControlSummary summary() const;

 private:
  using Jobs = std::map<std::string, Attempt>;
  struct Past {
    std::string name;
    std::uint64_t attempt;
    std::optional<v1::Outcome> outcome;
  };

  void admit(Stream& stream, const v1::Registration& registration);
  Jobs::iterator find_or_begin(const v1::Registration& registration);
  [[nodiscard]] const Past* past_of(const std::string& name) const;
  void forget(const std::string& name);
  /// Notes the job's next deadline, or retires it if it has no agent left.
  void review(Jobs::iterator job);

  CoordinatorOptions options_;
  Jobs jobs_;
  /// The job that each stream has registered for.
  std::unordered_map<Stream*, std::string> streams_;
  /// Oldest first.
  std::list<Past> past_;
  std::unordered_map<std::string, std::list<Past>::iterator> past_by_name_;
  std::map<std::string, std::uint64_t> ended_;
  ClientBarriers barriers_;
  TimePoint next_deadline_ = kNever;
};

}  // namespace farside::services
