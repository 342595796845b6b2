#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "control/archive.hpp"
#include "control/attempt.hpp"
#include "control/client_barriers.hpp"
#include "control/ended_job_totals.hpp"
#include "control/gateway_list.hpp"
#include "control/limits.hpp"
#include "control/watches.hpp"

namespace farside::services {

struct CoordinatorOptions {
  /// Whether the service lives in an agent.
  bool embedded = false;
  ControlLimits limits;
  /// What an earlier service has kept, oldest first.
  std::vector<Record> past;
  /// Gets each attempt as it starts to run, as its outcome is decided, and as it ends.
  std::function<void(const Record&)> keep = [](const Record&) {};
  /// Gets each that is kept no longer.
  std::function<void(const AttemptId&)> drop = [](const AttemptId&) {};
  /// Adds the hosts and the ranks' totals that `keep` has had.
  std::function<void(Record&)> recall = [](Record&) {};
  /// If set, it is called whenever a rank exposes something, and sees that there is a gateway.
  std::function<void()> start_gateway;
  std::function<TimePoint()> clock = Clock::now;
  /// Gets one line when a job begins and one when it ends.
  std::function<void(const std::string&)> log = [](const std::string&) {};
};

/// The control service's logic: a state machine with no thread, socket or clock of its own. It
/// numbers attempts and hands each request to the one it belongs to. Not thread-safe.
class Coordinator {
 public:
  using Jobs = std::map<std::string, Attempt>;

  explicit Coordinator(CoordinatorOptions options);

  void receive(Stream& stream, const v1::AttachRequest& request);
  void arrive(Call& call, const v1::BarrierRequest& request);

  /// The caller has gone. One of these must be called before a stream or call is destroyed.
  void detach(Stream& stream);
  void withdraw(Call& call) { barriers_.withdraw(call); }

  /// Detaches a closed stream after a moment, in which its agent may come back with another token
  /// and its job does not count as abandoned.
  void detach_soon(std::unique_ptr<Stream> stream);

  /// Acts on the timeouts that have run out. Call it no later than `next_deadline()`.
  void expire();
  [[nodiscard]] TimePoint next_deadline() const { return next_deadline_; }

  /// Lets `action` change the live job of this name, which must exist, and gives it the time.
  void act_on(const std::string& name, const std::function<void(Attempt&, TimePoint)>& action);

  /// Has an embedded service start its gateway, unless that runs.
  void start_gateway();

  /// The service is about to stop: watches end once the last job has.
  void wind_down();
  /// The service is about to stop. Its jobs will lose their agents' streams, which is no news of
  /// the jobs.
  void prepare_to_stop();

  /// Of an attempt in `archive()`.
  [[nodiscard]] Record full_record(Record record) const;

  /// Whether an earlier service has lost this job, and its agents still have time to come back.
  [[nodiscard]] bool awaits_return_of(const v1::Job& job) const {
    return unheard_.contains({job.name(), job.attempt()}) && job.state() == v1::JOB_STATE_ABANDONED;
  }

  [[nodiscard]] const Jobs& jobs() const { return jobs_; }
  [[nodiscard]] const Archive& archive() const { return archive_; }
  [[nodiscard]] Watches& watches() { return watches_; }
  [[nodiscard]] GatewayList& gateways() { return gateways_; }
  [[nodiscard]] bool embedded() const { return options_.embedded; }
  [[nodiscard]] TimePoint now() const { return options_.clock(); }
  [[nodiscard]] Metrics metrics() const;
  [[nodiscard]] std::vector<ScrapeTarget> targets() const;

 private:
  /// `JOB@LAUNCH` if another launch has the job's name, and else that name.
  [[nodiscard]] std::string name_for(const v1::Registration& registration) const;
  void check(const v1::Registration& registration) const;
  /// Ends `attempt` if all jobs' `stored_bytes` together are now over the limit.
  void limit_storage(Attempt& attempt);
  void admit(Stream& stream, const v1::Registration& registration);
  /// A job's owner pays for its ranks and may read their stacks, so nobody else adds a host.
  void check_owner(const Attempt& live, const v1::Registration& registration,
                   const Grant& grant) const;
  /// Records a rank's failure after `finish()` in an attempt that has been recorded as finished.
  void amend(Record record, const v1::Outcome& failure);
  Jobs::iterator find_or_begin(const v1::Registration& registration, const Grant& grant);
  /// Throws `Error` if a limit or a quota has no room for this new job. Returns the most ranks that
  /// it may turn out to have.
  [[nodiscard]] int check_room(const v1::Registration& registration, const Grant& grant) const;
  void archive(Record record);
  void prune();
  /// Notes the job's next deadline, or retires it if it is over.
  void review(Jobs::iterator job);
  void retire(Jobs::iterator job);
  void publish(Attempt& attempt);

  CoordinatorOptions options_;
  Jobs jobs_;
  /// The job that each stream has registered for.
  std::unordered_map<Stream*, std::string> streams_;
  /// With when each is to be detached, earliest first.
  std::deque<std::pair<TimePoint, std::unique_ptr<Stream>>> closed_streams_;
  Archive archive_;
  Watches watches_;
  GatewayList gateways_;
  EndedJobTotals ended_totals_;
  ClientBarriers barriers_;
  TimePoint next_deadline_ = kNever;
  /// Until then, the names of attempts that an earlier service lost are kept for their agents.
  TimePoint names_kept_until_;
  std::set<AttemptId> unheard_;
  bool winding_down_ = false;
  bool stopping_ = false;
};

}  // namespace farside::services
