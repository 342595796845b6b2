#include "progress/engine.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/process.hpp"
#include "progress/idle_polls.hpp"

namespace farside {

ProgressEngine::ProgressEngine(const Parts& parts)
    : placement_(parts.placement),
      mailboxes_(parts.mailboxes),
      agent_(parts.agent),
      losses_(parts.losses),
      peer_counts_(parts.peer_counts),
      peer_traffic_(parts.peer_traffic),
      counts_all_traffic_(parts.counts_all_traffic),
      policy_{.several_threads = parts.several_threads,
              .doorbell = &mailboxes_[placement_.local_index()].doorbell,
              .status = &parts.status,
              .network = parts.network,
              .trace = parts.trace},
      log_(parts.status, parts.traces_messages || parts.counts_all_traffic, parts.trace),
      dispatcher_(log_),
      local_{shm::Inbox(mailboxes_, placement_.local_index(), Lane::kRequest),
             shm::Inbox(mailboxes_, placement_.local_index(), Lane::kReply)} {
  if (network() == nullptr) return;
  RemoteInbox::accept_credits(*network());
  for (const Lane lane : {Lane::kRequest, Lane::kReply}) {
    remote_[index_of(lane)].emplace(*network(), lane);
  }
}

void ProgressEngine::trace_access(telemetry::Operation operation, int rank,
                                  std::uint64_t bytes) const noexcept {
  policy_.trace->add({telemetry::TraceEvent::Kind::kAccess, monotonic_ns(),
                      static_cast<std::uint64_t>(operation), static_cast<std::uint64_t>(rank),
                      bytes});
}

void ProgressEngine::fit_waiting(int ranks, double cores, bool under_quota) {
  const bool crowded = policy_.crowded = ranks > cores;
  policy_.spins = crowded ? 0 : 200;
  // A yield burns quota even where it finds nobody to run.
  policy_.yield_ns = !crowded ? 500'000 : under_quota ? 20'000 : 200'000;
}

ProgressEngine::Lock ProgressEngine::lock_among_threads() {
  Lock held(mutex_, std::try_to_lock);
  if (held) return held;
  // A spinning waiter keeps the other threads from the lock.
  policy_.core_contended.store(true, std::memory_order_relaxed);
  held.lock();
  return held;
}

bool ProgressEngine::poll() {
  const Lock held = lock();
  if (network() != nullptr) network()->poll(false);
  catch_up();
  return run_handlers(true) != 0;
}

void ProgressEngine::spin_poll() {
  if (!poll()) note_idle_poll(policy_);
}

bool ProgressEngine::poll_network(const Backoff& backoff, std::uint32_t round) {
  // A poll of the network is a system call, which would slow a wait for a rank of this host.
  constexpr std::uint32_t kNetworkPeriod = 16;
  if (backoff.sleeping() || (backoff.spinning() && mailboxes_.size() > 1 &&
                             round % kNetworkPeriod != kNetworkPeriod - 1)) {
    network()->send_coalesced();
    return false;
  }
  return network()->poll(true);
}

int ProgressEngine::run_lane(Lane lane) {
  // A reply's handler may run inside a request's.
  const std::uint64_t outer_handler = status().handler.get();
  const auto deliver = [&](int source, const Envelope& envelope, std::byte* body) {
    status().handler.set(envelope.handler);
    if (log_.on()) [[unlikely]]
      log_.note_handled(source, envelope.handler);
    dispatcher_.run(lane, source, envelope, body);
    peer_counts_[source].handled[index_of(lane)].add(1);
    status().handled_with(envelope.handler).add(1);
  };
  int ran = 0;
  try {
    const std::span<const int> neighbours = placement_.neighbours();
    ran = local_[index_of(lane)].poll([&](int sender, const Envelope& envelope, std::byte* body) {
      deliver(neighbours[sender], envelope, body);
    });
    if (lane == Lane::kRequest) {
      const auto sent = [this](telemetry::Operation kind) {
        return status().traffic_of(telemetry::Route::kSharedMemory, kind).operations.get();
      };
      throttle_.note_poll(
          ran, ran < shm::Inbox::kBudget,
          sent(telemetry::Operation::kRequest) + sent(telemetry::Operation::kReply));
    }
    if (auto& remote = remote_[index_of(lane)]; remote && !remote->surely_empty()) {
      bool replied = false;
      ran += remote->poll([&](int source, const Envelope& envelope, std::byte* body) {
        if (!dropped_.empty() && dropped_[source]) [[unlikely]]
          return;
        try {
          const telemetry::Counter& replies = peer_counts_[source].sent[index_of(Lane::kReply)];
          const std::uint64_t before = replies.get();
          deliver(source, envelope, body);
          replied |= replies.get() != before;
        } catch (const HandlerFailure& failure) {
          if (!failure.malformed) throw;
          abort_connection(source, failure.cause);
        }
      });
      // No more replies will join those of this batch.
      if (replied) network()->send_coalesced();
    }
  } catch (HandlerFailure& failure) {
    fail_job(std::move(failure.cause));
  }
  order_for_sanitizer();
  status().handler.set(outer_handler);
  handled_[index_of(lane)] += ran;
  status().messages_handled.add(ran);
  // The handlers may have ended another thread's wait.
  if (several_threads() && ran != 0) doorbell().ring();
  return ran;
}

void ProgressEngine::abort_connection(int source, const std::string& cause) {
  if (placement_.local_index(source) >= 0) fail_job(cause);
  const Network::Lock held = network()->lock();
  network()->peer(source).abort_connection(local_error(ErrorCode::kInvalidArgument, cause));
}

void ProgressEngine::run_background() {
  // The ring makes a wait, on any thread, look again before it sleeps.
  if (detail::restrictions == 0 && pauses_ == 0 && background_->advance()) doorbell().ring();
}

void ProgressEngine::send_deferred() {
  if (deferred_->advance()) doorbell().ring();
}

void ProgressEngine::raise(const Error& error, const Wait& what) {
  if (error.is_recoverable()) raise_loss(error);
  if (!awaits_cause(error)) throw error;
  std::optional<Error> loss;
  wait(what, [&] { return degraded() && (loss = losses_.of_rank(error.rank())); });
  raise_loss(*loss);
}

void ProgressEngine::raise_loss(const Error& error) {
  catch_up();
  loss_handler_->settle();
  throw error;
}

void ProgressEngine::check_wait(const Wait& what, bool spinning, std::uint32_t round) {
  check_alive();
  // Most waits end while they spin, and need not pay for this.
  constexpr std::uint32_t kRoundsBetweenChecks = 1024;
  if (spinning && round % kRoundsBetweenChecks != kRoundsBetweenChecks - 1) return;
  catch_up();
  if (const std::optional<Error> error = loss_handler_->obstacle_to(what)) raise_loss(*error);
}

void ProgressEngine::check_team_slowly(std::uint64_t team) {
  if (const std::optional<Losses::Trouble> trouble = trouble_of(team)) raise_loss(trouble->error);
}

void ProgressEngine::check_reachable_slowly(int rank) {
  if (const std::optional<Error> loss = losses_.of_rank(rank)) raise_loss(*loss);
}

void ProgressEngine::drop_messages_from(std::span<const int> ranks) {
  dropped_.assign(ranks.empty() ? 0 : placement_.size(), false);
  for (const int rank : ranks) dropped_[rank] = true;
  // A wait that has just looked at its condition must look again.
  doorbell().ring();
}

void ProgressEngine::drain_remote_messages() {
  for (const Lane lane : {Lane::kReply, Lane::kRequest}) {
    // The lost ranks' messages are no later than the batch that is being handled and the next.
    RemoteInbox& inbox = *remote_[index_of(lane)];
    for (const std::uint64_t last = inbox.batches() + 1;
         !inbox.surely_empty() && inbox.batches() <= last;) {
      run_lane(lane);
    }
  }
}

void ProgressEngine::check_slowly(const char* action) {
  order_for_sanitizer();
  check_alive();
  if ((detail::restrictions & kInHandler) != 0) {
    fail(ErrorCode::kMisuse, action, " inside a handler; ",
         status().handler.get() < Dispatcher::kRawHandlers
             ? "a handler may reply once, and may not block or send anything else"
             : "it may send, call, put, get, accumulate and use atomics, while it holds no "
               "HandlerLock, and may not wait for what another rank's program must do");
  }
  if (detail::restrictions != 0) {
    fail(ErrorCode::kMisuse, action, " while this thread holds a HandlerLock; unlock it first");
  }
}

void ProgressEngine::fail_job(std::string cause) {
  agent_.end_job(bootstrap::Fail{std::move(cause)});
  leave();
}

void ProgressEngine::exit_job(int code) {
  agent_.end_job(bootstrap::Exit{code});
  if (!agent_.ending().orderly) flush_and_quit(agent_.ending().exit_code);
  leave(true);
}

void ProgressEngine::leave(bool may_run_exit_handlers) {
  detail::fast_path.open.store(false, std::memory_order_relaxed);
  // The exception will unwind buffers that operations under way have borrowed.
  if (network() != nullptr) network()->halt();
  const bootstrap::Ended& ending = agent_.ending();
  if (outlives_job_ && !may_run_exit_handlers) {
    exiting_ = true;
    throw agent_.ending_error();
  }
  if (!ending.orderly) throw agent_.ending_error();
  static thread_local bool this_thread_exits = false;
  if (this_thread_exits) throw agent_.ending_error();  // a call from an exit handler
  if ((may_run_exit_handlers || !several_threads()) && !exiting_.exchange(true)) {
    this_thread_exits = true;
    std::exit(ending.exit_code);
  }
  for (;;) ::pause();  // until the exiting thread or the helper ends the process
}

}  // namespace farside
