#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/address_directory.hpp"
#include "agent/barrier_aggregator.hpp"
#include "agent/collector.hpp"
#include "agent/control_client.hpp"
#include "agent/heartbeat_ring.hpp"
#include "agent/local_ranks.hpp"
#include "agent/rank_port.hpp"
#include "agent/rank_votes.hpp"
#include "agent/recorder.hpp"
#include "agent/stack_request.hpp"
#include "agent/status_view.hpp"
#include "agent/survival.hpp"

namespace farside::services {

/// Takes one host's ranks through the life of a job: joining, running, and finishing or ending.
class Agent final : private RankPort::Listener,
                    private ControlClient::Listener,
                    private Survival::Listener {
 public:
  /// A control service in place of an embedded one whose host a surviving job has lost.
  struct StandIn {
    /// Serves one at this address of the host, and returns its port. Throws `Error`.
    std::function<int(const std::string& address)> start;
    std::function<void()> stop;
    std::function<Dialer(const Address&)> dialer;
  };

  struct Options {
    std::string job;
    Address control;
    Dialer dialer;
    StandIn stand_in;
    Duration join_timeout{};
    /// When every rank has waited this long, the host of rank 0 says why.
    Duration why_after{};
    /// For a job on several hosts. The agent chooses the host to listen on.
    HeartbeatRing::Options ring;
    /// Whether it is known that no other machine takes part.
    bool one_machine = false;
    /// Where `/metrics` is served.
    std::optional<Address> metrics;
    /// Under a launcher, this host's ranks and the job's size. A spawned agent has neither.
    std::vector<int> ranks;
    int size = 0;
    /// Under a launcher on several hosts, in place of those two. `placed` then gets them, once all
    /// hosts have called the control service.
    std::optional<v1::HostSlot> slot;
    std::function<void(int first_rank, int size)> placed;
    /// As in `v1::Registration`.
    std::string launch;
    bool unnamed = false;
    /// The ranks' program and its arguments. A spawned agent has none, and asks its first rank's.
    std::vector<std::string> command;
    RecordingOptions recording;
    /// Gets the lines of the report.
    std::function<void(const std::vector<std::string>&)> report;
    /// Whether this process is killed when the host's ranks have all exited, as under Slurm.
    bool dies_with_ranks = false;
    /// Prints a line for the user.
    std::function<void(const std::string&)> say;
    /// The job has ended, and its ranks are told so once this returns.
    std::function<void()> before_release = [] {};
    /// The job has ended, and what is left of it has had its time to leave.
    std::function<void()> kill_rest = [] {};
    /// The outcome in place of a rank's failure, if the whole job has been told to stop.
    std::function<std::optional<v1::Outcome>()> interruption = [] { return std::nullopt; };
    /// How long the ranks may run on, to save their state, after the job has ended in this way.
    std::function<Duration(const v1::Outcome&)> grace = [](const auto&) { return Duration(); };
  };

  /// `socket` listens for ranks.
  Agent(EventLoop& loop, Fd socket, StatusView& status, Options options);

  /// From the launcher: the process that it started as `rank` has ended with this wait status.
  void process_exited(int rank, pid_t pid, int status);

  /// Ends the job on every host. If it has ended elsewhere a moment ago, that outcome holds.
  void end(const v1::Outcome& outcome);

  /// Takes this host out of a job that survives that, and ends any other.
  void leave(const v1::Outcome& outcome);

  /// Tells the control service what to record if the job's agents now go without a word.
  void warn(const v1::Outcome& outcome) {
    if (client_) client_->warn(outcome);
  }

  /// Gives up on telling a control service that is away how the job has ended.
  void stop_awaiting_service();

  /// Until it is admitted.
  [[nodiscard]] bool is_replacement() const;

  /// Whether the job is over and its ranks have gone.
  [[nodiscard]] bool deserted() const {
    return !occupied() && (outcome_ || released_) && !is_recording();
  }

  /// Whether no rank is connected, and the control service and the other agents have been told all
  /// that they can be.
  [[nodiscard]] bool idle() const {
    return !occupied() && (!client_ || client_->closed()) && (!ring_ || ring_->left()) &&
           (!survival_ || survival_->left()) && !is_recording();
  }

  /// Whether the job is ending, and the control service has yet to say with whose outcome.
  [[nodiscard]] bool undecided() const { return ending_ && !outcome_; }

  /// Empty unless the job has ended early.
  [[nodiscard]] const std::optional<v1::Outcome>& outcome() const { return outcome_; }

  /// For the launcher, once its processes have exited.
  [[nodiscard]] int exit_code() const {
    return outcome_ ? outcome_->exit_code() : finish_.failure().exit_code();
  }

  /// Whether all the job's ranks have joined.
  [[nodiscard]] bool started() const { return barriers_.has_value(); }

 private:
  void on_message(RankConnection& from, bootstrap::Message message) override;
  void on_gone(RankConnection& connection) override;

  void on_placed(const std::vector<int>& ranks, int size) override;
  void on_finish_noted() override;
  void on_started(const Layout& layout) override;
  void on_shortcuts(const v1::Gathered& result) override;
  void on_exchanged(std::span<const std::string_view> entries) override;
  void on_located(const v1::Located& answer) override;
  void on_barrier_passed(const std::string& name) override;
  void on_barrier_failed(const std::string& name, std::span<const int> missing) override;
  void on_group_answer(int rank, const bootstrap::GroupDone& answer,
                       std::span<const int> members) override;
  void on_exposed(int rank, const bootstrap::ExposeDone& answer) override;
  void on_inspect(const v1::Inspect& question) override;
  void on_stall(std::span<const std::string> findings) override;
  void on_ended(const v1::Outcome& outcome) override;
  void on_attached() override;
  void on_detached(const absl::Status& status) override;
  void on_dismissed() override;
  void on_replacement(const v1::Member& member) override;

  void on_linked() override;
  void on_committed(const v1::Change& change) override;
  void on_leader_news() override;
  void on_job_ended(const v1::Outcome& outcome) override;
  void on_job_finished() override;
  void on_cut_off(const v1::Outcome& outcome) override;

  void start_surviving();
  void exchange_as_replacement();
  void take_part(int rank, const bootstrap::Message& message);
  void note_unreachable(int rank, const bootstrap::Unreachable& report);
  void look_after_service();
  void probe_service();
  void end_stand_in();
  void vote_to_finish();
  void depart(const v1::Outcome& outcome);
  [[nodiscard]] bool others_go_on() const;

  void prepare_collector();
  telemetry::Recorded choose_recording(const Layout& layout);
  void start_recorder(const Layout& layout);
  /// The job is over here.
  void report_totals();
  void on_recording_over();
  [[nodiscard]] bool is_recording() const {
    return recorder_ && (!recorder_->done() || (collector_ && !collector_->done()));
  }

  void connect(int size);
  void greet(RankConnection& from, const bootstrap::Hello& hello);
  void send_joins();
  void give_up_joining();
  void open_ring();
  void welcome();
  void exchange(int rank, bootstrap::Exchange step);
  std::vector<v1::RankState> read_ranks(int first, int last, bool include_events);
  void answer(const v1::Inspect& question, std::vector<v1::RankState> states);
  void read_stacks();
  void report_usage();
  void watch_for_stall();
  void finish(int rank);
  void wind_up();
  void report_finish();
  void release_finished();
  void leave_after_finish(int rank, int status);
  void blame_for_leaving(int rank);
  void blame(int rank, std::string_view what, int exit_code = 1);
  void fail_host(const Error& error);
  void conclude(const v1::Outcome& outcome);
  [[nodiscard]] bootstrap::Message final_message() const;
  void dismiss_ranks();
  /// Keeps the stream to the control service for as long as the job's end may need it.
  void linger();
  void leave_service();
  void free_socket_name();

  [[nodiscard]] bool launched() const { return !options_.ranks.empty() || options_.slot; }
  /// Whether a control service that keeps records is away, and may be back to hear of the end.
  [[nodiscard]] bool awaits_service() const;
  /// A process that has connected and is no rank must not keep the agent for ever.
  [[nodiscard]] bool occupied() const { return awaits_ranks_ ? !port_.empty() : port_.has_ranks(); }
  /// Whether other hosts can hear of this one's end only through the control service.
  [[nodiscard]] bool needs_service() const {
    return !started() && (options_.slot || !ranks_.are_whole_job());
  }

  EventLoop& loop_;
  StatusView& status_;
  Options options_;
  /// The first words of the warnings that it has printed.
  std::set<std::string> warned_;
  LocalRanks ranks_;
  RankPort port_;
  std::optional<ControlClient> client_;
  std::optional<BarrierAggregator> barriers_;
  std::optional<HeartbeatRing> ring_;
  /// Only where addresses are fetched on need. It has links to the ring's port.
  std::optional<AddressDirectory> directory_;
  /// From the start until the ranks are welcomed, which waits for the ring.
  Layout layout_;
  NodeMap hosts_;

  /// These are for a job that survives the loss of hosts, which has no `ring_`.
  std::optional<Survival> survival_;
  RankVotes votes_{ranks_};
  v1::Member self_;
  std::vector<v1::Member> early_replacements_;
  v1::Losses told_losses_;
  /// By host.
  std::map<int, Timer> unreachable_timers_;
  /// The one that `client_` dials, or empty.
  std::string stand_in_address_;
  /// A call to where the lost control service was, and for how many looks it has been open.
  std::unique_ptr<Link> probe_;
  int probe_age_ = 0;
  Timer service_timer_{loop_};

  std::optional<Collector> collector_;
  std::optional<Recorder> recorder_;
  bool reported_totals_ = false;
  bool release_awaits_recording_ = false;
  /// The questions that wait for `stack_request_`, which is for the first.
  std::deque<v1::Inspect> stack_questions_;
  std::unique_ptr<StackRequest> stack_request_;

  int greetings_ = 0;
  /// A launcher waits for its processes instead.
  bool awaits_ranks_ = !launched();
  std::vector<int> unsent_joins_;
  TimePoint join_deadline_ = kNever;
  std::map<int, std::string> contributions_;
  /// As last reported.
  Totals totals_;
  std::size_t finished_ = 0;
  /// Whether this host's ranks all have, and in a surviving job those of all living hosts.
  bool all_finished_ = false;
  std::size_t exited_ = 0;
  /// The ranks that have finished and then exited.
  std::size_t left_ = 0;
  /// As last reported.
  v1::Finish finish_;
  /// Of ranks that wait at their exit until the control service has heard of it.
  std::vector<Fd> held_sockets_;
  bool released_ = false;
  /// Why the last stream failed; OK while there is one.
  absl::Status last_error_;
  TimePoint detached_since_;
  /// The first call of `linger`.
  TimePoint leaving_since_ = kNever;
  bool told_of_awaiting_service_ = false;
  /// The ranks are to be told of the end only once the control service has been.
  bool dismissal_deferred_ = false;
  bool watches_for_stall_ = false;
  bool told_of_own_stall_ = false;
  bool ending_ = false;
  /// This host's own reason to end, which holds unless another came first.
  v1::Outcome proposed_;
  std::optional<v1::Outcome> outcome_;

  Timer batch_timer_{loop_};
  Timer join_timer_{loop_};
  Timer usage_timer_{loop_};
  Timer cause_timer_{loop_};
  Timer notice_timer_{loop_};
  Timer stall_timer_{loop_};
  Timer verdict_timer_{loop_};
  Timer release_timer_{loop_};
  Timer grace_timer_{loop_};
  Timer linger_timer_{loop_};
  Timer latecomer_timer_{loop_};
  Timer kill_timer_{loop_};
};

}  // namespace farside::services
