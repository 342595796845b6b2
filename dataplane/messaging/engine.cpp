#include "messaging/engine.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>

namespace farside {

Engine::Engine(const Parts& parts)
    : placement_(parts.placement),
      mailboxes_(parts.mailboxes),
      session_(parts.session),
      peer_counts_(parts.peer_counts),
      idling_{.several_threads = parts.several_threads,
              .doorbell = &mailboxes_[placement_.local_index()].doorbell,
              .status = &parts.status,
              .network = parts.network},
      log_(parts.status, parts.traces_messages),
      dispatcher_(log_),
      local_{shm::Inbox(mailboxes_, placement_.local_index(), Lane::kRequest),
             shm::Inbox(mailboxes_, placement_.local_index(), Lane::kReply)} {
  if (network() == nullptr) return;
  RemoteInbox::accept_credits(*network());
  for (const Lane lane : {Lane::kRequest, Lane::kReply}) {
    remote_[index_of(lane)].emplace(*network(), lane);
  }
}

void Engine::fit_waiting(int ranks, double cores, bool under_quota) {
  const bool crowded = ranks > cores;
  // With several threads a spinning waiter would keep the others from the lock.
  idling_.spins = crowded || several_threads() ? 0 : 200;
  // A yield burns quota even where it finds nobody to run.
  idling_.yield_ns = !crowded ? 500'000 : under_quota ? 20'000 : 200'000;
}

bool Engine::poll() {
  const Lock held = lock();
  if (network() != nullptr) network()->poll(false);
  return run_handlers(true) != 0;
}

bool Engine::poll_network(const Backoff& backoff, std::uint32_t round) {
  // A poll of the wire is a system call, which would slow a wait for a rank of this host.
  constexpr std::uint32_t kWirePeriod = 16;
  if (backoff.sleeping() ||
      (backoff.spinning() && mailboxes_.size() > 1 && round % kWirePeriod != kWirePeriod - 1)) {
    network()->send_gathered();
    return false;
  }
  return network()->poll(true);
}

int Engine::run_lane(Lane lane) {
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
      const auto sent = [this](host::Operation kind) {
        return status().traffic_of(host::Route::kSharedMemory, kind).operations.get();
      };
      head_start_.note_poll(ran, ran < shm::Inbox::kBudget,
                            sent(host::Operation::kRequest) + sent(host::Operation::kReply));
    }
    if (auto& remote = remote_[index_of(lane)]; remote && !remote->surely_empty()) {
      ran += remote->poll(deliver);
      // The last of the batch's replies has no more company to wait for.
      if (lane == Lane::kRequest) network()->send_gathered();
    }
  } catch (HandlerFailure& failure) {
    fail_job(std::move(failure.cause));
  }
  status().handler.set(outer_handler);
  handled_[index_of(lane)] += ran;
  status().messages_handled.add(ran);
  // The handlers may have ended another thread's wait.
  if (several_threads() && ran != 0) doorbell().ring();
  return ran;
}

void Engine::check_slowly(const char* action) {
  check_alive();
  if ((detail::restrictions & kInHandler) != 0) {
    fail(ErrorCode::kMisuse, action,
         " inside a handler; a handler may reply once, and may not block or send anything else");
  }
  if (detail::restrictions != 0) {
    fail(ErrorCode::kMisuse, action, " while this thread holds a HandlerLock; unlock it first");
  }
}

void Engine::fail_job(std::string cause) {
  session_.end_job(host::Fail{std::move(cause)});
  leave();
}

void Engine::exit_job(int code) {
  session_.end_job(host::Exit{code});
  if (!session_.ending().orderly) flush_and_quit(session_.ending().exit_code);
  leave(true);
}

void Engine::leave(bool may_run_exit_handlers) {
  detail::fast_path.open.store(false, std::memory_order_relaxed);
  // The exception will unwind buffers that operations under way have borrowed.
  if (network() != nullptr) network()->halt();
  const host::Ended& ending = session_.ending();
  if (outlives_job_ && !may_run_exit_handlers) {
    exiting_ = true;
    throw session_.ending_error();
  }
  if (!ending.orderly) throw session_.ending_error();
  static thread_local bool this_thread_exits = false;
  if (this_thread_exits) throw session_.ending_error();  // a call from an exit handler
  if ((may_run_exit_handlers || !several_threads()) && !exiting_.exchange(true)) {
    this_thread_exits = true;
    std::exit(ending.exit_code);
  }
  for (;;) ::pause();  // until the exiting thread or the helper ends the process
}

void flush_and_quit(int code) {
  std::cout.flush();
  std::clog.flush();
  // On its own first: flushing all streams blocks behind a thread that waits to read one.
  std::fflush(stdout);
  std::fflush(nullptr);
  std::_Exit(code);
}

}  // namespace farside
