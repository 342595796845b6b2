#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <span>

#include "host/status_page.hpp"
#include "messaging/backoff.hpp"
#include "messaging/dispatcher.hpp"
#include "messaging/head_start.hpp"
#include "messaging/message_log.hpp"
#include "messaging/network.hpp"
#include "messaging/placement.hpp"
#include "messaging/remote_inbox.hpp"
#include "messaging/session.hpp"
#include "transport/shm/inbox.hpp"

namespace farside {

/// Progress on the application's threads: polling both transports, running handlers, and waiting.
class Engine {
 public:
  /// Held in a job with several threads, else empty. It is taken before the network's lock, and
  /// is held while a handler or a wait's condition runs.
  using Lock = std::unique_lock<std::recursive_mutex>;

  struct Parts {
    const Placement& placement;
    /// Those of this node's ranks.
    std::span<shm::Mailbox> mailboxes;
    Session& session;
    host::StatusPage& status;
    /// By rank.
    std::span<host::PeerCounts> peer_counts;
    /// Null where all ranks share memory.
    Network* network;
    bool several_threads;
    bool traces_messages;
  };

  explicit Engine(const Parts& parts);

  /// Sets how long waits hold on to a core. `cores` is what the host's `ranks` have between them.
  void fit_waiting(int ranks, double cores, bool under_quota);

  [[nodiscard]] const Placement& placement() const noexcept { return placement_; }
  [[nodiscard]] std::span<shm::Mailbox> mailboxes() const noexcept { return mailboxes_; }
  [[nodiscard]] Session& session() const noexcept { return session_; }
  [[nodiscard]] host::StatusPage& status() const noexcept { return *idling_.status; }
  [[nodiscard]] Network* network() const noexcept { return idling_.network; }
  [[nodiscard]] Doorbell& doorbell() const noexcept { return *idling_.doorbell; }
  /// For a rank of this node.
  [[nodiscard]] Doorbell& doorbell_of(int rank) const noexcept {
    return mailboxes_[placement_.local_index(rank)].doorbell;
  }
  [[nodiscard]] host::PeerCounts& peer_counts(int rank) const noexcept {
    return peer_counts_[rank];
  }
  MessageLog& log() noexcept { return log_; }
  [[nodiscard]] bool several_threads() const noexcept { return idling_.several_threads; }
  Dispatcher& dispatcher() noexcept { return dispatcher_; }
  /// Needs the lock.
  [[nodiscard]] std::uint64_t handled(Lane lane) const noexcept { return handled_[index_of(lane)]; }

  [[nodiscard]] Lock lock() { return several_threads() ? Lock(mutex_) : Lock(); }

  void count(host::Route route, host::Operation operation, std::uint64_t bytes) const noexcept {
    host::Traffic& traffic = status().traffic_of(route, operation);
    several_threads() ? traffic.count_concurrently(bytes) : traffic.count(bytes);
  }

  /// Throws unless this thread may make the call named `action` now.
  void check_may_call(const char* action) {
    if (!detail::fast_path_open()) [[unlikely]]
      check_slowly(action);
  }

  /// Leaves, by an exception or the end of the process, if the job has ended.
  void check_alive() {
    if (session_.ended()) [[unlikely]]
      leave();
  }

  /// One round of progress. True if it ran a handler.
  bool poll();

  /// Makes progress until `done()`.
  template <class Done>
  void wait(const Wait& what, const Done& done) {
    Backoff backoff(idling_, what);
    for (std::uint32_t round = 0;; ++round) {
      Lock held = lock();
      if (done()) return;
      check_alive();
      bool worked = network() != nullptr && poll_network(backoff, round);
      worked |=
          run_handlers(what.handles_requests && !(backoff.spinning() && head_start_.lasts())) != 0;
      held = {};
      worked ? backoff.reset() : backoff.pause();
    }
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
    if (has_mail(Lane::kReply)) ran += run_lane(Lane::kReply);
    if (requests && has_mail(Lane::kRequest)) ran += run_lane(Lane::kRequest);
    return ran;
  }
  [[nodiscard]] bool has_mail(Lane lane) const noexcept {
    const std::optional<RemoteInbox>& remote = remote_[index_of(lane)];
    return !local_[index_of(lane)].surely_empty() || (remote && !remote->surely_empty());
  }
  int run_lane(Lane lane);
  bool poll_network(const Backoff& backoff, std::uint32_t round);
  void check_slowly(const char* action);
  [[noreturn]] void leave(bool may_run_exit_handlers = false);

  const Placement& placement_;
  std::span<shm::Mailbox> mailboxes_;
  Session& session_;
  std::span<host::PeerCounts> peer_counts_;
  Idling idling_;
  MessageLog log_;
  std::recursive_mutex mutex_;
  Dispatcher dispatcher_;
  std::array<shm::Inbox, kLanes> local_;
  std::array<std::optional<RemoteInbox>, kLanes> remote_;
  std::array<std::uint64_t, kLanes> handled_{};
  HeadStart head_start_;
  std::atomic<bool> exiting_ = false;
  std::atomic<bool> outlives_job_ = false;
};

/// Flushes the process's output and ends it, without running exit handlers or destructors, which
/// other threads could trip over.
[[noreturn]] void flush_and_quit(int code);

}  // namespace farside
