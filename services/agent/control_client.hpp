#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/exposed_parts.hpp"
#include "agent/group_calls.hpp"
#include "agent/link.hpp"
#include "common/barrier_log.hpp"
#include "common/outcome.hpp"
#include "topology/node_map.hpp"

namespace farside::services {

/// Where the ranks of a started job run.
struct Layout {
  std::uint64_t attempt = 0;
  NodeMap hosts;
  /// For a job on several hosts: this one's IP address, and the next one's agent.
  std::string address;
  std::optional<v1::Endpoint> successor;
  /// As in `v1::Started`.
  std::string successor_name;
  std::string predecessor_name;
  std::optional<v1::Membership> membership;
  std::optional<v1::Member> replacement;
  std::optional<v1::Endpoint> collector;
};

/// One host's side of the control protocol. It remembers what it has said, and when its stream
/// breaks it dials again and repeats it, so that callers say everything once and hear everything
/// once. It knows nothing of processes or sockets, and runs on an event loop that many may share.
class ControlClient {
 public:
  struct Options {
    std::string job;
    int size = 0;
    std::string host_name;
    /// Ascending; the ranks that this host is known to run before they join.
    std::vector<int> ranks;
    /// As in `v1::Registration`.
    std::optional<v1::HostSlot> slot;
    std::string launch;
    /// How long a group call or an `expose` waits for the service.
    Duration call_timeout = std::chrono::minutes(1);
    /// As in `v1::Registration`.
    bool unnamed = false;
    v1::Origin origin;
    std::vector<std::string> arguments;
  };

  class Listener {
   public:
    virtual ~Listener() = default;
    /// Only for a host with a slot and no ranks.
    virtual void on_placed(const std::vector<int>& /*ranks*/, int /*size*/) {}
    /// The service has taken note of a `finish`.
    virtual void on_finish_noted() {}
    /// As in `v1::AttachResponse`.
    virtual void on_replacement(const v1::Member& /*member*/) {}
    virtual void on_started(const Layout& layout) = 0;
    /// Comes ahead of `on_exchanged`, if the entries are fetched on need.
    virtual void on_shortcuts(const v1::Gathered& /*result*/) {}
    virtual void on_exchanged(std::span<const std::string_view> entries) = 0;
    virtual void on_located(const v1::Located& /*answer*/) {}
    virtual void on_barrier_passed(const std::string& name) = 0;
    /// Ranks of this host among `missing` arrived too late to count, and still wait.
    virtual void on_barrier_failed(const std::string& name, std::span<const int> missing) = 0;
    /// `members` count only if the answer is `ok`.
    virtual void on_group_answer(int rank, const bootstrap::GroupDone& answer,
                                 std::span<const int> members) = 0;
    virtual void on_exposed(int rank, const bootstrap::ExposeDone& answer) = 0;
    /// To be answered with `report`.
    virtual void on_inspect(const v1::Inspect& question) = 0;
    virtual void on_stall(std::span<const std::string> findings) = 0;
    virtual void on_ended(const v1::Outcome& outcome) = 0;
    /// The service has accepted this host, for the first time or again.
    virtual void on_attached() = 0;
    /// A stream has failed or been refused. Another follows unless `close()` is called.
    virtual void on_detached(const absl::Status& status) = 0;
    /// The service needs nothing more from this host, and the client has closed.
    virtual void on_dismissed() = 0;
  };

  ControlClient(EventLoop& loop, Dialer dialer, Options options, Listener& listener);

  /// Ranks may join in several calls, with the same terms.
  void join(std::span<const int> sorted_ranks, const Terms& terms, TimePoint deadline);

  /// One entry for each rank of this host. The previous exchange must have completed.
  void contribute(bool on_need, std::vector<v1::Entry> entries);
  /// False if the service is away. It is not repeated on the next stream.
  bool locate(const v1::Locate& question);

  void arrive(const std::string& name, std::span<const int> sorted_ranks, TimePoint deadline);
  /// Does not repeat the arrivals at `name` on the next stream.
  void give_up(const std::string& name) { arrivals_.erase(name); }

  void call_group(int rank, const bootstrap::Group& call);

  void expose(int rank, const bootstrap::Expose& notice);
  void withdraw(int rank, std::uint64_t handle) { send(exposures_.withdraw(rank, handle)); }

  void announce(const v1::Endpoint& endpoint);
  /// With the id 0, which is for the job's end, it is repeated on the next stream.
  void report(std::uint64_t id, std::vector<v1::RankState> ranks);
  void report_totals(const std::vector<v1::RankState>& ranks);
  void report_stall(Duration time);
  void report(const v1::Usage& usage);
  void offer_metrics(const Address& address);
  void report_absence(const v1::Outcome& outcome);
  void end(const v1::Outcome& outcome);
  void depart(const v1::Outcome& outcome);
  void report(const v1::Membership& membership);
  /// For a replacement that `membership` has admitted.
  void resume_as_member(const v1::Membership& membership);
  void warn(const v1::Outcome& outcome);
  /// Replaces an earlier one. A new failure in it is told even to a service that has dismissed this
  /// host.
  void finish(const v1::Finish& finish);

  /// Drops the stream and dials again, since the service has moved.
  void redial();
  /// Drops the stream and dials no more.
  void close();

  [[nodiscard]] bool attached() const { return attached_; }
  [[nodiscard]] bool closed() const { return closed_; }
  /// Whether the service has the last `finish`.
  [[nodiscard]] bool finish_noted() const { return finish_noted_; }
  /// As the service calls it.
  [[nodiscard]] const std::string& job() const { return job_; }
  /// Whether that is because another launch has its name.
  [[nodiscard]] bool renamed() const {
    return job_ != options_.job && job_.ends_with('@' + options_.launch);
  }
  /// From when it is placed as one until `resume_as_member`.
  [[nodiscard]] bool is_replacement() const { return replacement_; }
  /// Whether the service lives in one of this job's agents.
  [[nodiscard]] bool service_is_embedded() const { return embedded_; }

 private:
  struct Waiting {
    std::set<int> ranks;
    TimePoint deadline = kNever;
  };

  void dial();
  [[nodiscard]] bool owes_failure() const {
    return finish_.has_failure() && !failure_told_ && !embedded_;
  }
  void send(const Request& request);
  /// Sends `request` now and on every later stream, in place of the last one of its kind.
  void send_lasting(const Request& request);
  [[nodiscard]] Request registration() const;
  [[nodiscard]] Request join_request(std::span<const int> ranks) const;
  [[nodiscard]] Request arrival(const std::string& name, std::span<const int> ranks) const;

  void receive(const v1::AttachResponse& response);
  void receive(const v1::Placed& placed);
  void receive(const v1::Finish& noted);
  void receive(const v1::Started& part);
  void receive(const v1::Gathered& part);
  void receive(const v1::BarrierFailed& failure);
  void receive(const v1::GroupAnswer& answer);
  void stream_closed(const absl::Status& status);
  void give_up_group_call(std::uint64_t id);
  [[nodiscard]] std::string no_answer_to(const std::string& call) const;

  EventLoop& loop_;
  Dialer dialer_;
  Options options_;
  Listener& listener_;
  std::string agent_id_;
  std::string job_ = options_.job;
  TimePoint slot_deadline_ = kNever;
  std::unique_ptr<Link> link_;
  Timer redial_;
  Duration backoff_;
  bool attached_ = false;
  bool returning_ = false;
  bool closed_ = false;
  bool dismissed_ = false;
  bool embedded_ = false;
  bool replacement_ = false;
  /// The last that it has reported.
  std::optional<v1::Membership> membership_;

  Terms terms_;
  Waiting joined_;
  std::uint64_t attempt_ = 0;
  google::protobuf::Timestamp start_time_;
  std::uint64_t exchanges_ = 0;
  /// The last two, since another host may still lack the result of the earlier.
  std::vector<Request> previous_contribution_;
  std::vector<Request> contribution_;
  std::map<std::string, Waiting> arrivals_;
  BarrierLog barriers_;
  GroupCalls groups_;
  ExposedParts exposures_;
  /// Of the calls that ranks wait in: by the call's id, and by rank and handle.
  std::map<std::uint64_t, Timer> group_timeouts_;
  std::map<std::pair<int, std::uint64_t>, Timer> expose_timeouts_;
  v1::Finish finish_;
  bool finish_noted_ = false;
  bool failure_told_ = false;
  /// By field number.
  std::map<int, Request> lasting_;
  Request totals_;
  std::vector<Request> last_report_;

  /// Results of which only a part has come on this stream.
  std::string host_map_;
  std::optional<v1::Membership> first_membership_;
  std::vector<v1::Gathered> gathered_parts_;
};

}  // namespace farside::services
