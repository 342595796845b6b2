#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "base/timer_fd.hpp"
#include "bootstrap/address_book.hpp"
#include "bootstrap/channel.hpp"
#include "bootstrap/gathered.hpp"
#include "bootstrap/membership_log.hpp"

namespace farside {

/// What the agent hands a rank that has joined.
struct Admission {
  bootstrap::Welcome welcome;
  Fd host_state;
  Fd arena;
};

/// A refusal that the launcher has printed, so that its ranks need not each repeat it.
struct ReportedError : Error {
  explicit ReportedError(const Error& error) : Error(error) {}
};

/// A rank's connection to its agent. Any thread may ask and look for answers; one at a time
/// receives them: the joining thread at first, and the helper thread from then on.
class AgentClient {
 public:
  explicit AgentClient(bootstrap::Channel agent);

  /// Blocks until the whole job has joined.
  Admission greet(bootstrap::Hello hello);

  /// A whole exchange, for use before the helper thread runs.
  bootstrap::Gathered exchange_alone(bootstrap::Exchange exchange);

  void ask(bootstrap::Message message) const { static_cast<void>(agent_.send(std::move(message))); }
  /// Returns the number to pass to `take_barrier_answer`.
  std::uint64_t ask_barrier(std::string name, std::chrono::milliseconds timeout);
  /// Returns the number to pass to `take_group_answer`.
  std::uint64_t ask_group(bootstrap::Group::Action action, std::string name);

  /// Asks only once for each. The entry comes to `addresses()`.
  void ask_for_address(int rank) {
    if (addresses_.note_question(rank)) ask(bootstrap::Locate{rank});
  }
  [[nodiscard]] const bootstrap::AddressBook& addresses() const noexcept { return addresses_; }
  /// For the thread that receives: whether one has come since the last call.
  bool take_new_address() noexcept { return std::exchange(has_new_address_, false); }

  struct GroupAnswer {
    bootstrap::GroupDone outcome;
    std::vector<int> members;
  };
  std::optional<GroupAnswer> take_group_answer(std::uint64_t call);
  std::optional<bootstrap::ExposeDone> take_expose_answer(std::uint64_t handle);
  std::optional<bootstrap::Gathered> take_exchanged();
  std::optional<bootstrap::ControlBarrierDone> take_barrier_answer(std::uint64_t call);
  std::optional<bootstrap::Decided> take_decision(std::uint64_t topic);
  [[nodiscard]] bool finished() const { return finished_.load(); }

  [[nodiscard]] const bootstrap::MembershipLog& membership_log() const noexcept { return log_; }
  [[nodiscard]] int waiting_hosts() const noexcept { return waiting_hosts_.load(); }
  /// Whether the job has ended, or that log has an entry.
  [[nodiscard]] bool troubled() const noexcept { return troubled_.load(std::memory_order_acquire); }

  /// Whether the job is over, other than by `finish()`. From then on `ending()` says why.
  [[nodiscard]] bool ended() const noexcept { return ended_.load(std::memory_order_acquire); }
  [[nodiscard]] const bootstrap::Ended& ending() const noexcept { return ending_; }
  [[nodiscard]] Error ending_error() const;

  /// Sends an `Exit` or a `Fail` and blocks until the job has ended, for this reason or another.
  void end_job(const bootstrap::Message& request);

  /// Sleeps for a millisecond, or throws if the job has ended.
  void nap_unless_ended() const;

  /// Receives until the job ends or `span` has passed, for a thread that may be the helper or hold
  /// it up, and that will end the process next.
  void listen_for(std::chrono::milliseconds span);

  /// Fails the job with `cause` unless it ends within `delay`, as for a cause that an agent
  /// reports. Only the first call counts.
  void fail_later(std::string cause, std::chrono::milliseconds delay);

  /// How long the agents may take to name a host that is cut off.
  [[nodiscard]] std::chrono::milliseconds host_timeout() const { return host_timeout_; }

  /// For the helper thread: call `receive` when `socket()` is readable, and `on_alarm` for
  /// `alarm()`.
  [[nodiscard]] int socket() const { return agent_.fd(); }
  [[nodiscard]] int alarm() const { return alarm_.fd(); }
  void receive();
  void on_alarm();

 private:
  void end(bootstrap::Ended ending);

  bootstrap::Channel agent_;
  TimerFd alarm_;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> troubled_ = false;
  std::atomic<bool> finished_ = false;
  std::atomic<int> waiting_hosts_ = 0;
  bootstrap::MembershipLog log_;
  bootstrap::AddressBook addresses_;
  bool has_new_address_ = false;
  std::atomic<std::uint64_t> calls_ = 0;
  bootstrap::Ended ending_;
  std::chrono::milliseconds host_timeout_{};

  std::mutex mutex_;
  std::condition_variable has_ended_;
  std::optional<Admission> admission_;
  std::optional<bootstrap::Gathered> exchanged_;
  std::map<std::uint64_t, bootstrap::ControlBarrierDone> barrier_answers_;
  std::map<std::uint64_t, GroupAnswer> group_answers_;
  std::map<std::uint64_t, bootstrap::ExposeDone> expose_answers_;
  std::map<std::uint64_t, bootstrap::Decided> decisions_;
  std::string delayed_failure_;
};

}  // namespace farside
