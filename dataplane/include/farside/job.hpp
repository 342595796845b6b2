#pragma once

#include <chrono>
#include <cstdint>
#include <farside/atomics.hpp>
#include <farside/attributes.hpp>
#include <farside/bootstrap.hpp>
#include <farside/error.hpp>
#include <farside/exposing.hpp>
#include <farside/handler.hpp>
#include <farside/layout_transfers.hpp>
#include <farside/raw_messages.hpp>
#include <farside/registering.hpp>
#include <farside/tagged_messages.hpp>
#include <farside/team.hpp>
#include <farside/transfers.hpp>
#include <farside/waiting.hpp>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace farside {

enum class Threads {
  kSingle,    ///< One thread at a time calls Farside; it need not always be the same one.
  kMultiple,  ///< Several may at once.
};

/// How a job ended.
struct Ending {
  /// True if all ranks finished or one called `exit`; false if the job failed, as on a lost rank.
  bool orderly = true;
  int exit_code = 0;
  /// The rank that called `exit` or failed, if there is one.
  std::optional<int> rank = std::nullopt;
  std::string message = {};
};

struct JoinOptions {
  Threads threads = Threads::kSingle;
  /// The most memory for tagged messages that no call waits for, and again for the messages of
  /// handlers that wait for room. `FARSIDE_KEPT_BYTES` overrides it.
  std::uint64_t kept_bytes = std::uint64_t{1} << 30;
  /// Takes the place of a launcher's variables.
  std::optional<Bootstrap> bootstrap = std::nullopt;
  /// Called again and again by every wait that lasts, at least every 10 ms, to keep another library
  /// such as MPI moving. It must not call Farside.
  void (*while_waiting)() = nullptr;
  /// Tells `farside why` which of a runtime's own calls the calling thread is in, such as
  /// `in ga_sync, called by scf`. A wait calls it once it has lasted 0.4 s, and so does
  /// `core::spin_poll`. It must not call Farside.
  std::string (*describe_call)() = nullptr;
  /// For a runtime with its own way of leaving. It runs on Farside's own thread once the job has
  /// ended otherwise than by `finish()`, and when it returns the process is ended. Meanwhile calls,
  /// `exit` too, throw an `Error` with the code `kJobFailed` and never end the process themselves.
  /// It has as long as the process has after `wait_for_end()`, and must not call Farside.
  std::function<void(const Ending&)> on_end = nullptr;
  /// The job goes on when it loses a host, and the calls that involve that host throw an `Error`
  /// with the code `kRankLost`. All ranks give the same.
  bool survive = false;
};

class Job;

/// Makes this process a rank of its job, and returns when all ranks have joined. A process joins
/// once.
[[nodiscard]] Job join(const JoinOptions& options = {});

namespace core {
/// Unless a launcher has started this process, replaces it with `farside run -n ranks` of its own
/// program with `arguments`.
void launch_if_alone(int ranks, std::span<const std::string> arguments);
/// Another handle to the job that this process has joined. Destroying it does nothing.
[[nodiscard]] Job joined_job();
}  // namespace core

/// This rank's view of the running job, and the team of all its ranks. Its base classes hold the
/// calls that communicate.
///
/// A rank leaves through `finish()`, `exit(code)` or `wait_for_end()`; leaving any other way fails
/// the job. Once the job has failed, calls throw an `Error` with the code `kJobFailed`, and the
/// process is ended shortly afterwards if it does not end by itself.
class Job : public Team,
            public Transfers,
            public LayoutTransfers,
            public Atomics,
            public Registering,
            public Waiting,
            public RawMessages,
            public TaggedMessages,
            public Exposing {
 public:
  Job(Job&& other) noexcept : Team(other.world()), owner_(std::exchange(other.owner_, false)) {}
  Job& operator=(Job&&) = delete;
  ~Job();

  using LayoutTransfers::get, LayoutTransfers::get_async;
  using LayoutTransfers::put, LayoutTransfers::put_async;
  using Transfers::get, Transfers::get_async;
  using Transfers::put, Transfers::put_async;

  [[nodiscard]] std::string name() const;

  /// Hosts are numbered from 0.
  [[nodiscard]] int host_of(int rank) const;

  /// Whether `Segment::direct` reaches `rank`.
  [[nodiscard]] bool shares_memory_with(int rank) const;

  [[nodiscard]] Team world() const noexcept { return {key_, rank_, size_}; }
  /// The ranks of this host, ascending.
  [[nodiscard]] Team host_team() const;
  /// Collective over `ranks` alone, which all give the same list: a team of them, in that order.
  [[nodiscard]] Team create_team(const std::vector<int>& ranks) const;

  /// Collective over all living ranks of a job that has `JoinOptions::survive`: as `shrink()`, but
  /// the team also has the replacements that wait in this call. Its ranks are in the job's order.
  [[nodiscard]] Team regrow() const;
  /// Whether this rank was started in place of a lost one. It reaches no other host until its first
  /// `regrow()` returns, and before that defines its handlers alone.
  [[nodiscard]] bool is_replacement() const;
  /// How many hosts the next `regrow()` would admit, as far as this rank has heard.
  [[nodiscard]] int waiting_hosts() const;
  /// Not collective: the ranks that this one knows to be lost, ascending. Those losses no longer
  /// end a `wait_until`, a `receive` from any rank or a `flush()`.
  std::vector<int> acknowledge_losses() const;  // NOLINT(modernize-use-nodiscard)

  /// The most bytes that each rank of this host could allocate now.
  [[nodiscard]] std::uint64_t local_segment_limit() const;
  /// The same, where segments are not pinned. Where they are, for RDMA, it is what `ulimit -l`
  /// leaves and at most half of that. A larger segment may be reached more slowly, by messages.
  [[nodiscard]] std::uint64_t local_pinned_limit() const;
  /// `shm`, `tcp` or `ucx`. Before the first traffic with that rank, it is the one that will be
  /// tried.
  [[nodiscard]] std::string_view transport_to(int rank) const;

  /// Collective: every rank defines the same name, which must be new, with the same types.
  ///
  /// `function` takes the sender's rank and then trivially copyable values, `std::span<const T>` or
  /// `std::string_view` (valid until it returns). It runs inside a Farside call on an application
  /// thread, one handler at a time, and never before this call has returned, unless another thread
  /// of this rank polls. If it throws, the job fails.
  ///
  /// It may send, call, put, get, accumulate and use atomics, and `quiesce` completes all that. It
  /// may not wait for a future, a message, a mutex or a collective. If it returns a `Future`, or an
  /// `Answer` that holds one, its caller gets that future's result.
  template <class Function>
  [[nodiscard]] detail::HandlerFor<Function> define(std::string_view name,
                                                    Function function) const {
    return detail::HandlerFor<Function>(name, std::move(function));
  }

  template <class T>
  [[nodiscard]] AttributeKey<T> create_key(AttributeCallbacks<T> callbacks = {}) const {
    return AttributeKey<T>(detail::create_attribute_key(detail::erase_types(std::move(callbacks))));
  }

  /// Waits in the control service until every rank has called this with the same name, and runs
  /// handlers meanwhile. It flushes nothing. After `timeout` it throws an error with the code
  /// `kTimeout` that lists the missing ranks.
  void control_barrier(std::string_view name, std::chrono::milliseconds timeout) const;

  /// Collective: a `quiesce()`, then attributes are deleted, the job is torn down and its segments
  /// are released. No other thread may be in a Farside call.
  void finish();

  /// As `finish()`, but it also returns if a rank calls `exit` or the job fails. The process then
  /// has 10 s after an `exit`, and half a second after a failure, to leave by itself.
  Ending wait_for_end();

  /// Ends the whole job with `code`, from 0 to 255. Not collective, and allowed in a handler.
  /// Every rank flushes its output; the caller, and a single-threaded rank that is in a Farside
  /// call, leave through `std::exit`.
  [[noreturn]] void exit(int code) const;

  /// Ends the whole job as this rank's failure, with `cause` in its message and `code`, from 1 to
  /// 255, and returns. It is for a runtime that then aborts in its own way, for which it has 0.3 s.
  /// Any thread may call it at any time.
  void report_failure(std::string_view cause, int code = 1) const;

 private:
  friend Job join(const JoinOptions& options);
  friend Job core::joined_job();

  Job(int rank, int size) noexcept : Team(detail::kWorldTeam, rank, size) {}

  bool owner_ = true;
};

}  // namespace farside
#pragma GCC visibility pop
