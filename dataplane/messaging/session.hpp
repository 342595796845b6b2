#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "base/timer.hpp"
#include "host/channel.hpp"
#include "host/gathered.hpp"

namespace farside {

/// What the agent hands a rank that has joined.
struct Admission {
  host::Welcome welcome;
  Fd board;
  Fd arena;
};

/// A refusal that the launcher has printed, so that its ranks need not each repeat it.
struct ReportedError : Error {
  explicit ReportedError(const Error& error) : Error(error) {}
};

/// A rank's conversation with its agent. Any thread may ask and look for answers; one at a time
/// receives them: the joining thread at first, and the helper thread from then on.
class Session {
 public:
  explicit Session(host::Channel agent);

  /// Blocks until the whole job has joined.
  Admission greet(host::Hello hello);

  /// A whole exchange, for use before the helper thread runs.
  host::Gathered exchange_alone(host::Exchange exchange);

  void ask(host::Message message) const { static_cast<void>(agent_.send(std::move(message))); }
  /// Returns the number to pass to `take_barrier_answer`.
  std::uint64_t ask_barrier(std::string name, std::chrono::milliseconds timeout);
  /// Returns the number to pass to `take_group_answer`.
  std::uint64_t ask_group(host::Group::Action action, std::string name);

  struct GroupAnswer {
    host::GroupDone outcome;
    std::vector<int> members;
  };
  std::optional<GroupAnswer> take_group_answer(std::uint64_t call);
  std::optional<host::ExposeDone> take_expose_answer(std::uint64_t handle);
  std::optional<host::Gathered> take_exchanged();
  std::optional<host::ControlBarrierDone> take_barrier_answer(std::uint64_t call);
  [[nodiscard]] bool finished() const { return finished_.load(); }

  /// Whether the job is over, other than by `finish()`. From then on `ending()` says why.
  [[nodiscard]] bool ended() const noexcept { return ended_.load(std::memory_order_acquire); }
  [[nodiscard]] const host::Ended& ending() const noexcept { return ending_; }
  [[nodiscard]] Error ending_error() const;

  /// Sends an `Exit` or a `Fail` and blocks until the job has ended, for this reason or another.
  void end_job(const host::Message& request);

  /// Sleeps for a millisecond, or throws if the job has ended.
  void nap_unless_ended() const;

  /// Receives until the job ends or `span` has passed, for a thread that may be the helper or hold
  /// it up, and that will end the process next.
  void listen_for(std::chrono::milliseconds span);

  /// Fails the job with `cause` unless it ends within `delay`, in which a better witness can speak.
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
  void end(host::Ended ending);

  host::Channel agent_;
  Timer alarm_;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> finished_ = false;
  std::atomic<std::uint64_t> calls_ = 0;
  host::Ended ending_;
  std::chrono::milliseconds host_timeout_{};

  std::mutex mutex_;
  std::condition_variable has_ended_;
  std::optional<Admission> admission_;
  std::optional<host::Gathered> exchanged_;
  std::map<std::uint64_t, host::ControlBarrierDone> barrier_answers_;
  std::map<std::uint64_t, GroupAnswer> group_answers_;
  std::map<std::uint64_t, host::ExposeDone> expose_answers_;
  std::string suspicion_;
};

}  // namespace farside
