#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <span>

#include "bootstrap/agent_client.hpp"
#include "progress/backoff.hpp"
#include "progress/dispatcher.hpp"
#include "progress/losses.hpp"
#include "progress/network.hpp"
#include "progress/poll_throttle.hpp"
#include "progress/remote_inbox.hpp"
#include "telemetry/message_log.hpp"
#include "telemetry/status_page.hpp"
#include "topology/placement.hpp"
#include "transport/shm/inbox.hpp"

namespace farside {

#ifdef FARSIDE_THREAD_SANITIZER
inline constexpr bool kThreadSanitizer = true;
#else
inline constexpr bool kThreadSanitizer = false;
#endif

/// Progress on the application's threads: polling shared memory and the network, running handlers,
/// and waiting.
class ProgressEngine {
 public:
  /// Held in a job with several threads, else empty. It is taken before the network's lock, and
  /// is held while a handler or a wait's condition runs.
  using Lock = std::unique_lock<std::recursive_mutex>;

  struct Parts {
    const Placement& placement;
    /// Those of this node's ranks.
    std::span<shm::Mailbox> mailboxes;
    AgentClient& agent;
    const Losses& losses;
    telemetry::StatusPage& status;
    /// By rank.
    std::span<telemetry::PeerCounts> peer_counts;
    /// Null where all ranks share memory.
    Network* network;
    bool several_threads;
    bool traces_messages;
    /// As in `HostSharedState`.
    std::span<telemetry::Traffic> peer_traffic;
    bool counts_all_traffic;
    telemetry::TraceRing* trace;
  };

  explicit ProgressEngine(const Parts& parts);

  /// Sets how long waits hold on to a core. `cores` is what the host's `ranks` have between them.
  void fit_waiting(int ranks, double cores, bool under_quota);

  [[nodiscard]] const Placement& placement() const noexcept { return placement_; }
  [[nodiscard]] std::span<shm::Mailbox> mailboxes() const noexcept { return mailboxes_; }
  [[nodiscard]] AgentClient& agent() const noexcept { return agent_; }
  [[nodiscard]] telemetry::StatusPage& status() const noexcept { return *policy_.status; }
  [[nodiscard]] Network* network() const noexcept { return policy_.network; }
  [[nodiscard]] Doorbell& doorbell() const noexcept { return *policy_.doorbell; }
  /// For a rank of this node.
  [[nodiscard]] Doorbell& doorbell_of(int rank) const noexcept {
    return mailboxes_[placement_.local_index(rank)].doorbell;
  }
  [[nodiscard]] telemetry::PeerCounts& peer_counts(int rank) const noexcept {
    return peer_counts_[rank];
  }
  MessageLog& log() noexcept { return log_; }
  [[nodiscard]] bool several_threads() const noexcept { return policy_.several_threads; }
  Dispatcher& dispatcher() noexcept { return dispatcher_; }
  [[nodiscard]] bool has_users_handlers() {
    const Lock held = lock();
    return dispatcher_.has_users_handlers();
  }
  /// Needs the lock.
  [[nodiscard]] std::uint64_t handled(Lane lane) const noexcept { return handled_[index_of(lane)]; }

  [[nodiscard]] Lock lock() { return several_threads() ? lock_among_threads() : Lock(); }

  void count(telemetry::Route route, telemetry::Operation operation,
             std::uint64_t bytes) const noexcept {
    telemetry::Traffic& traffic = status().traffic_of(route, operation);
    several_threads() ? traffic.count_concurrently(bytes) : traffic.count(bytes);
  }

  /// `count` for an operation on the memory of `rank`, which is on this node.
  void count_local(telemetry::Operation operation, int rank, std::uint64_t bytes) const noexcept {
    count(telemetry::Route::kSharedMemory, operation, bytes);
    if (counts_all_traffic_) [[unlikely]]
      count_for_peer(rank, 1, bytes);
  }
  /// The same on another node.
  void count_remote(telemetry::Operation operation, int rank, std::uint64_t bytes) const noexcept {
    count(route_to(rank), operation, bytes);
    count_for_peer(rank, 1, bytes);
    if (policy_.trace != nullptr) [[unlikely]]
      trace_access(operation, rank, bytes);
  }
  void count_for_peer(int rank, std::uint64_t accesses, std::uint64_t bytes) const noexcept {
    if (static_cast<std::size_t>(rank) >= peer_traffic_.size()) return;
    telemetry::Traffic& traffic = peer_traffic_[rank];
    if (several_threads()) [[unlikely]] {
      traffic.operations.add_concurrently(accesses);
      traffic.bytes.add_concurrently(bytes);
      return;
    }
    if (accesses != 0) traffic.operations.add(accesses);
    traffic.bytes.add(bytes);
  }
  [[nodiscard]] bool counts_all_traffic() const noexcept { return counts_all_traffic_; }

  /// For a rank of another node.
  [[nodiscard]] telemetry::Route route_to(int rank) const noexcept {
    return network()->route_to(rank);
  }

  /// Throws unless this thread may make the call named `action` now.
  void check_may_call(const char* action) {
    if (!detail::fast_path_open()) [[unlikely]]
      check_slowly(action);
  }

  /// The same for a call that a typed handler may make too. True inside one.
  bool check_handler_may_call(const char* action) {
    const bool in_handler =
        detail::restrictions == kInHandler && status().handler.get() >= Dispatcher::kRawHandlers;
    in_handler ? check_alive() : check_slowly(action);
    return in_handler;
  }

  /// Handlers' puts are completed by `quiesce`, which lies below the layer that can flush them.
  /// These two need the lock.
  void note_handler_access() noexcept { handlers_reach_other_hosts_ = network() != nullptr; }
  [[nodiscard]] bool handlers_reach_other_hosts() const noexcept {
    return handlers_reach_other_hosts_;
  }
  std::function<void()> flush_for_handlers;

  /// Leaves, by an exception or the end of the process, if the job has ended.
  void check_alive() {
    if (agent_.ended()) [[unlikely]]
      leave();
  }

  /// One round of progress. True if it ran a handler.
  bool poll();
  /// See `core::spin_poll`.
  void spin_poll();

  /// Makes progress until `done()`.
  template <bool RunsHandlers = true, class Done>
  void wait(const Wait& what, const Done& done) {
    Backoff backoff(policy_, what);
    for (std::uint32_t round = 0;; ++round) {
      Lock held = lock();
      if (done()) return order_for_sanitizer();
      if (agent_.troubled()) [[unlikely]]
        check_wait(what, backoff.spinning(), round);
      bool worked = network() != nullptr && poll_network(backoff, round);
      worked |= RunsHandlers && run_handlers(what.handles_requests &&
                                             !(backoff.spinning() && throttle_.skips_poll())) != 0;
      held = {};
      worked ? backoff.reset() : backoff.pause();
    }
  }

  /// Work that only the application's threads can do, and that any poll or wait moves on.
  class Background {
   public:
    /// Runs with the lock held, outside handlers, and must not wait. True if anything happened.
    virtual bool advance() = 0;

   protected:
    ~Background() = default;
  };
  /// Needs the lock. Null while there is none.
  void set_background(Background* work) noexcept { background_ = work; }
  /// The same for the messages that handlers have deferred. No `BackgroundPause` holds these up,
  /// and only a poll or wait that handles requests sends them.
  void set_deferred(Background* messages) noexcept { deferred_ = messages; }
  /// Needs the lock, and work that has been set.
  void run_background();
  /// While one of these exists, the background work sends nothing.
  class BackgroundPause {
   public:
    explicit BackgroundPause(ProgressEngine& engine) : engine_(engine) { ++engine_.pauses_; }
    BackgroundPause(const BackgroundPause&) = delete;
    ~BackgroundPause() { --engine_.pauses_; }

   private:
    ProgressEngine& engine_;
  };

  /// Closes the connection of a rank that has sent a malformed message. One that shares memory with
  /// this rank has none, and ends the job.
  void abort_connection(int source, const std::string& cause);

  /// Whether an operation's `error` is a broken connection, whose cause the agents have yet to
  /// name. The program gets that in its place: the job's end, or the loss of the peer's host.
  static bool awaits_cause(const Error& error) noexcept {
    return error.code() == ErrorCode::kUnreachable;
  }
  /// Throws `error`, or if that `awaits_cause`, goes on with `what` until it can throw the cause.
  [[noreturn]] void raise(const Error& error, const Wait& what);

  /// What the layers above do about losses and revocations.
  class LossHandler {
   public:
    /// Fails the calls and collectives under way that news since the last time concern.
    virtual void catch_up() = 0;
    /// It takes none of the engine's locks. Empty too for a team that this rank does not have.
    [[nodiscard]] virtual std::optional<Losses::Trouble> trouble_of(std::uint64_t team) = 0;
    [[nodiscard]] virtual std::optional<Error> obstacle_to(const Wait& wait) = 0;
    /// Completes this rank's operations on living ranks.
    virtual void settle() = 0;

   protected:
    ~LossHandler() = default;
  };
  void set_loss_handler(LossHandler& handler) noexcept { loss_handler_ = &handler; }
  [[nodiscard]] const Losses& losses() const noexcept { return losses_; }
  /// Whether a host has ever been lost, or a team revoked.
  [[nodiscard]] bool degraded() const noexcept {
    return agent_.troubled() && losses_.log().version() != 0;
  }
  void catch_up() {
    if (degraded() && detail::restrictions == 0) [[unlikely]]
      loss_handler_->catch_up();
  }
  [[nodiscard]] std::optional<Losses::Trouble> trouble_of(std::uint64_t team) const {
    return degraded() ? loss_handler_->trouble_of(team) : std::nullopt;
  }
  /// These two throw if the team's collectives fail, and if the rank is lost.
  void check_team(std::uint64_t team) {
    if (agent_.troubled()) [[unlikely]]
      check_team_slowly(team);
  }
  void check_reachable(int rank) {
    if (agent_.troubled()) [[unlikely]]
      check_reachable_slowly(rank);
  }
  /// Throws once no operation borrows a buffer, since the exception may unwind any.
  [[noreturn]] void raise_loss(const Error& error);
  /// Both need the lock. The first replaces the ranks whose messages no handler gets. The second
  /// handles all that have come from other hosts.
  void drop_messages_from(std::span<const int> ranks);
  void drain_remote_messages();

  /// ThreadSanitizer sees one process. Another host's access, which the helper thread applies, may
  /// be ordered against the application's only through a neighbour's shared memory. So in such a
  /// build a thread synchronises with the helper as a call begins, when its wait ends, after it has
  /// run handlers, and before a message to a neighbour leaves.
  void order_for_sanitizer() const {
    if (kThreadSanitizer && network() != nullptr) static_cast<void>(network()->lock());
  }

  /// From now on the job's end makes calls throw, however it ends, and leaves the process running.
  void outlive_job() noexcept { outlives_job_ = true; }

  /// Ends the job as this rank's failure, and leaves.
  [[noreturn]] void fail_job(std::string cause);
  /// Ends the job in good order, and leaves through `std::exit`.
  [[noreturn]] void exit_job(int code);
  /// Whether an application thread will end the process itself.
  [[nodiscard]] bool exiting() const noexcept { return exiting_.load(); }

 private:
  int run_handlers(bool requests) {
    int ran = 0;
    if (has_messages(Lane::kReply)) ran += run_lane(Lane::kReply);
    if (requests && has_messages(Lane::kRequest)) ran += run_lane(Lane::kRequest);
    if (background_ != nullptr) [[unlikely]]
      run_background();
    if (deferred_ != nullptr && requests) [[unlikely]]
      send_deferred();
    return ran;
  }
  [[nodiscard]] bool has_messages(Lane lane) const noexcept {
    const std::optional<RemoteInbox>& remote = remote_[index_of(lane)];
    return !local_[index_of(lane)].surely_empty() || (remote && !remote->surely_empty());
  }
  Lock lock_among_threads();
  void send_deferred();
  int run_lane(Lane lane);
  bool poll_network(const Backoff& backoff, std::uint32_t round);
  void check_slowly(const char* action);
  [[gnu::cold]] void check_wait(const Wait& what, bool spinning, std::uint32_t round);
  [[gnu::cold]] void check_team_slowly(std::uint64_t team);
  [[gnu::cold]] void check_reachable_slowly(int rank);
  [[noreturn]] void leave(bool may_run_exit_handlers = false);

  [[gnu::cold]] void trace_access(telemetry::Operation operation, int rank,
                                  std::uint64_t bytes) const noexcept;

  const Placement& placement_;
  std::span<shm::Mailbox> mailboxes_;
  AgentClient& agent_;
  const Losses& losses_;
  std::span<telemetry::PeerCounts> peer_counts_;
  std::span<telemetry::Traffic> peer_traffic_;
  bool counts_all_traffic_;
  WaitPolicy policy_;
  MessageLog log_;
  std::recursive_mutex mutex_;
  Dispatcher dispatcher_;
  std::array<shm::Inbox, kLanes> local_;
  std::array<std::optional<RemoteInbox>, kLanes> remote_;
  std::array<std::uint64_t, kLanes> handled_{};
  PollThrottle throttle_;
  Background* background_ = nullptr;
  Background* deferred_ = nullptr;
  LossHandler* loss_handler_ = nullptr;
  /// By rank, or empty.
  std::vector<bool> dropped_;
  bool handlers_reach_other_hosts_ = false;
  std::atomic<int> pauses_ = 0;
  std::atomic<bool> exiting_ = false;
  std::atomic<bool> outlives_job_ = false;
};

}  // namespace farside
