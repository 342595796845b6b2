#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "control/archive.hpp"
#include "control/exchanges.hpp"
#include "control/exposure_registry.hpp"
#include "control/groups.hpp"
#include "control/host_slots.hpp"
#include "control/inspections.hpp"
#include "control/plan.hpp"
#include "control/rank_barriers.hpp"
#include "control/roster.hpp"

namespace farside::services {

/// Several times the longest pause between an agent's calls.
inline constexpr Duration kReturnTime = std::chrono::seconds(2);

/// A job as the metrics see it.
struct JobSummary {
  std::string name;
  std::uint64_t attempt = 0;
  bool running = false;
  int size = 0;
  int joined = 0;
  std::size_t hosts = 0;
  std::uint64_t barriers = 0;
  Totals totals;
  /// Without what it had done when it resumed, which has been counted before.
  Totals new_totals;
  /// From its first agent's call until all ranks had joined, if this service has seen that.
  std::optional<Duration> startup;
  /// Lost, and not replaced.
  std::uint64_t missing_hosts = 0;
  /// By `v1::HostEventKind`, without those from before it resumed.
  std::map<int, std::uint64_t> new_events;
};

/// An agent for Prometheus to scrape.
struct ScrapeTarget {
  std::string address;
  std::string job;
  std::string host;
};

/// One run of a job, for as long as any of its agents is attached. It holds nothing that they
/// cannot send again. Once the job runs, an agent that goes is no reason to end it: only the other
/// agents can tell a lost host from a lost stream.
class Attempt {
 public:
  /// `earlier` has its owner, and what else this service has recorded of it before.
  Attempt(std::uint64_t number, const v1::Registration& first, int size_limit, Record earlier);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;

  /// Takes in an agent, or takes it back, and sends it `greeting` first. Throws `Error` if only
  /// this agent is to be refused.
  void attach(Stream& stream, const v1::Registration& registration, const Response& greeting,
              TimePoint now);

  /// Both do nothing for a stream that the attempt has closed.
  void receive(Stream& stream, const v1::AttachRequest& request, TimePoint now);
  void detach(Stream& stream);

  /// Tells every host, unless the job has ended already.
  void end(const v1::Outcome& outcome, TimePoint now);

  void expire(TimePoint now);
  [[nodiscard]] TimePoint next_deadline() const;

  /// At `time`, hosts that have finished are dismissed though their ranks have yet to exit.
  void await_exits_until(TimePoint time) { exits_deadline_ = time; }

  /// Whether it is to be retired: no agent is attached, and none that is away has news of its end
  /// and `kReturnTime` left to bring it.
  [[nodiscard]] bool over(TimePoint now);

  /// Closes every stream, answers every question, and gives what is left to know.
  Record retire();

  /// Whether a new agent of this name starts the next attempt, because this one is on its way out.
  [[nodiscard]] bool yields_to(const v1::Registration& registration) const;

  /// Whether it has only hosts that wait for their ranks. They may be the replacements of a job
  /// that this service has yet to hear of. `send_agents_away` has them call again.
  [[nodiscard]] bool has_no_placed_host() const;
  void send_agents_away();

  [[nodiscard]] bool has(const v1::Registration& agent) const {
    return agent.attempt() != 0 && belongs_to(agent, number_, start_time_);
  }

  [[nodiscard]] Inspections& inspections() { return inspections_; }
  [[nodiscard]] const ExposureRegistry& exposures() const { return exposures_; }
  [[nodiscard]] const Groups& groups() const { return groups_; }
  /// Of its ranks' addresses and exposures.
  [[nodiscard]] std::size_t stored_bytes() const { return exchanges_.bytes() + exposures_.bytes(); }
  /// False while a host of a job that this service has found running has yet to come back.
  [[nodiscard]] bool heard_from_all() const { return roster_.joined().complete(); }
  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] int size() const { return roster_.size(); }
  [[nodiscard]] const std::string& owner() const { return known_.job().owner(); }
  [[nodiscard]] const std::string& launch() const { return launch_; }
  /// Whether ranks have called `finish()`.
  [[nodiscard]] bool finishing() const { return finishing_; }
  [[nodiscard]] v1::JobState state() const;
  [[nodiscard]] v1::Job job() const;
  [[nodiscard]] JobSummary summary() const;
  [[nodiscard]] std::optional<Duration> startup() const { return startup_; }
  void add_targets(std::vector<ScrapeTarget>& targets) const;

  /// The job and, if it has ended, what its ranks were doing then, as far as that is known.
  [[nodiscard]] Record record() const;
  /// With its hosts and its ranks' totals.
  [[nodiscard]] Record full_record() const;

  /// The state that watchers were last told.
  v1::JobState published = v1::JOB_STATE_UNSPECIFIED;
  /// The same for `host_events()`.
  std::uint64_t published_events = 0;
  /// How many `v1::HostEvent`s there have been.
  [[nodiscard]] std::uint64_t host_events() const;

 private:
  /// An agent that wants a lost host's place. Once admitted, it calls again as a member.
  struct Replacement {
    v1::Member member;
    std::set<int> joined;
    bool started = false;
    bool introduced = false;
  };

  void note_origin(const v1::Registration& registration);
  void note_totals(Host& host, const v1::Report& totals) const;
  void adopt(const v1::Membership& membership);
  void give_up(Host& host, const v1::Outcome& loss);
  void attach_replacement(Stream& stream, const v1::Registration& registration,
                          const Response& greeting);
  void handle_replacement(Stream& stream, const v1::AttachRequest& request);
  void introduce_replacements(Stream& stream) const;
  void turn_away(Stream& stream, const v1::Outcome& outcome);

  void handle(Host& host, const v1::AttachRequest& request, TimePoint now);
  void set_size(int size, const std::string& host_name);
  void place_hosts();
  void finish(Host& host, const v1::Finish& finish);
  void join(Host& host, const v1::Join& join, TimePoint now);
  void start_if_ready(TimePoint now);
  void contribute(Host& host, const v1::Contribution& contribution);
  void expose(Host& host, const v1::ExposedPart& part);
  void look_for_stall(Host& host, Duration time, TimePoint now);
  void check_owner(const Host& host, int rank) const;
  std::vector<int> own_ranks(const Host& host, const RankRanges& ranges) const;
  void catch_up(Host& host);
  void dismiss(Host& host, const absl::Status& status);
  void dismiss_those_done();
  void broadcast(const Response& response);

  std::string name_;
  std::uint64_t number_;
  std::string launch_;
  /// Has the owner, origin, arguments and `run_time`.
  Record known_;
  int size_limit_;
  /// Until then the size is an estimate, and no rank is claimed.
  bool sized_;
  HostSlots slots_;
  google::protobuf::Timestamp start_time_;
  std::optional<google::protobuf::Timestamp> end_time_;
  /// By agent id.
  std::unordered_map<std::string, Host> hosts_;
  std::unordered_map<Stream*, Host*> attached_;
  /// Attached hosts that may have nothing left to say.
  std::vector<Host*> leaving_;
  Roster roster_;
  Exchanges exchanges_;
  RankBarriers barriers_;
  Groups groups_;
  ExposureRegistry exposures_;
  Inspections inspections_{roster_};
  std::optional<Plan> plan_;
  TimePoint first_call_ = kNever;
  std::optional<Duration> startup_;
  TimePoint join_deadline_ = kNever;
  TimePoint slots_deadline_ = kNever;
  TimePoint exits_deadline_ = kNever;
  TimePoint return_deadline_ = kNever;
  bool running_ = false;
  /// Whether one of its agents is younger than this service, so that none can be from before it.
  bool has_newcomer_ = false;
  bool finishing_ = false;
  bool retired_ = false;
  std::optional<v1::Outcome> absence_;
  std::optional<v1::Outcome> warning_;
  std::optional<v1::Outcome> late_failure_;
  std::optional<v1::Outcome> outcome_;
  std::vector<std::string> last_findings_;

  /// These are for a job that runs and survives the loss of hosts.
  bool survives_ = false;
  std::optional<v1::Membership> membership_;
  v1::Losses earlier_losses_;
  std::map<Stream*, Replacement> replacements_;
  /// That of the last host to leave.
  std::optional<v1::Outcome> departure_;
};

/// Makes the record of a job that has finished say that a rank has failed after that.
void add_late_failure(Record& record, const v1::Outcome& failure);

/// The message that tells an agent of `outcome`.
Response announce_end(const v1::Outcome& outcome);

}  // namespace farside::services
