#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "control/exchanges.hpp"
#include "control/rank_barriers.hpp"
#include "control/roster.hpp"

namespace farside::services {

/// A job as the metrics see it.
struct JobSummary {
  std::string name;
  std::uint64_t attempt = 0;
  bool running = false;
  int size = 0;
  int joined = 0;
  std::size_t hosts = 0;
  std::uint64_t barriers = 0;
  std::uint64_t segments = 0;
  std::uint64_t segment_bytes = 0;
};

/// One run of a job, for as long as any of its agents is attached. It holds nothing that they
/// cannot send again.
class Attempt {
 public:
  Attempt(std::uint64_t number, const v1::Registration& first);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;

  /// Takes in an agent, or takes it back, and sends it `greeting` first. Throws `Error` if only
  /// this agent is to be refused.
  void attach(Stream& stream, const v1::Registration& registration, const Response& greeting);

  /// Both do nothing for a stream that the attempt has closed.
  void receive(Stream& stream, const v1::AttachRequest& request, TimePoint now);
  void detach(Stream& stream, TimePoint now);

  void expire(TimePoint now);
  [[nodiscard]] TimePoint next_deadline() const;

  /// Closes every stream.
  void dismiss_all(const absl::Status& status);

  /// Whether a new agent of this name starts the next attempt, because this one is on its way out.
  [[nodiscard]] bool yields_to(const v1::Registration& registration) const;

  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] bool deserted() const { return attached_.empty(); }
  [[nodiscard]] bool finishing() const { return finishing_; }
  [[nodiscard]] const std::optional<v1::Outcome>& outcome() const { return outcome_; }
  [[nodiscard]] JobSummary summary() const;

 private:
  void handle(Host& host, const v1::AttachRequest& request, TimePoint now);
  void join(Host& host, const v1::Join& join, TimePoint now);
  void contribute(Host& host, const v1::Contribution& contribution);
  void check_owner(const Host& host, int rank) const;
  void catch_up(Host& host);
  void end(const v1::Outcome& outcome);
  void dismiss(Host& host, const absl::Status& status);
  void dismiss_those_done();
  void broadcast(const Response& response);
  void expect_back(Host& host, TimePoint lost_at);

  std::string name_;
  std::uint64_t number_;
  /// By agent id.
  std::unordered_map<std::string, Host> hosts_;
  std::unordered_map<Stream*, Host*> attached_;
  std::set<std::pair<TimePoint, Host*>> away_;
  /// Finished hosts that are still attached.
  std::vector<Host*> leaving_;
  Roster roster_;
  Exchanges exchanges_;
  RankBarriers barriers_;
  std::vector<Response> layout_;
  TimePoint join_deadline_ = kNever;
  bool running_ = false;
  bool finishing_ = false;
  std::optional<v1::Outcome> absence_;
  std::optional<v1::Outcome> outcome_;
};

/// The message that tells an agent of `outcome`.
Response announce_end(const v1::Outcome& outcome);

}  // namespace farside::services
