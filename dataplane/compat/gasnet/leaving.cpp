#include "compat/gasnet/leaving.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "compat/gasnet/handlers.hpp"
#include "compat/gasnet/state.hpp"

namespace farside::gasnet {
namespace {

using namespace std::chrono_literals;
using std::this_thread::sleep_for;

/// Most programs end with a barrier and a `gasnet_exit(0)` on every node. The first to get there
/// waits this long for the rest, or it would cut short their barrier and what they print after it.
constexpr auto kCollectiveWait = 1s;
/// For a node to print the error that all have found. Less than the above, so that an error's code
/// wins over another node's 0.
constexpr auto kErrorWait = 100ms;
/// For the client's SIGQUIT handler and exit handlers; within what the agent allows.
constexpr auto kOrderlyLimit = 9s;
constexpr auto kFailureLimit = 500ms;

enum class Phase { kRunning, kTold, kLeaving };

std::atomic<Phase> phase = Phase::kRunning;
thread_local bool this_thread_leaves = false;
pid_t node_process = 0;
/// Has a barrier of its own, since the client may have the job's open.
Team exit_team;

constexpr int kNotEnded = -1;
std::atomic<int> job_exit_code = kNotEnded;
std::atomic<bool> job_failed = false;

constexpr std::array kEndingSignals{SIGHUP, SIGINT, SIGTERM};
std::array<struct sigaction, NSIG> earlier_actions;

/// The one with which the library notes how a rank died, or gfortran's runtime prints a backtrace.
SignalHandler library_sigquit_handler = SIG_DFL;

bool client_catches_sigquit() {
  const SignalHandler handler = sigquit_handler();
  return handler != SIG_IGN && handler != SIG_DFL && handler != library_sigquit_handler;
}

/// If so, the thread may have been interrupted anywhere, in a Farside call too.
bool in_sigquit_handler() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return sigismember(&blocked, SIGQUIT) == 1 && client_catches_sigquit();
}

/// True for the one caller that is to tell the client of the job's end.
bool is_first_to_tell() {
  Phase running = Phase::kRunning;
  return phase.compare_exchange_strong(running, Phase::kTold);
}

void on_ending_signal(int number) {
  if (getpid() == node_process && client_catches_sigquit()) std::raise(SIGQUIT);
  sigaction(number, &earlier_actions[number], nullptr);
  std::raise(number);
}

[[noreturn]] void leave_it_to_another_thread() {
  for (;;) pause();
}

int await_job_exit_code() {
  while (job_exit_code == kNotEnded) sleep_for(100us);
  return job_exit_code;
}

void wait_for_other_nodes(int code) {
  if (exit_team.size() == 1) return;
  if (code != 0) return sleep_for(kErrorWait);
  const auto deadline = std::chrono::steady_clock::now() + kCollectiveWait;
  exit_team.barrier_notify({.flush = false});
  for (Waiter waiter; !exit_team.barrier_try() && std::chrono::steady_clock::now() < deadline;) {
    waiter.step();
  }
}

/// Ends the job unless it has ended, and returns its exit code. Only one thread returns, once.
int end_job(int code) {
  if (this_thread_leaves) core::quit(job_exit_code == kNotEnded ? code : job_exit_code.load());
  if (phase.exchange(Phase::kLeaving) == Phase::kLeaving) leave_it_to_another_thread();
  this_thread_leaves = true;
  drop_client_handlers();

  const bool interrupted = in_sigquit_handler();
  try {
    if (job_exit_code == kNotEnded && !interrupted) wait_for_other_nodes(code);
  } catch (const Error&) {
    // The job has ended meanwhile, or the caller is a handler or holds a lock, and may not wait.
  }
  try {
    if (job_exit_code == kNotEnded) state.job->exit(code);
  } catch (const Error&) {
    // This is how it says that the job has ended.
  }
  const int result = await_job_exit_code();
  if (interrupted || job_failed) core::quit(result);
  return result;
}

void on_process_exit(int status, void* /*unused*/) {
  if (getpid() != node_process || this_thread_leaves) return;
  const int code = status & 255;
  if (const int result = end_job(code); result != code) core::quit(result);
}

}  // namespace

void on_job_end(const Ending& ending) {
  job_failed = !ending.orderly;
  job_exit_code = ending.exit_code;
  // A node that is about to leave by itself needs no telling.
  if (ending.orderly) sleep_for(kErrorWait);
  if (is_first_to_tell()) {
    if (!client_catches_sigquit()) return;
    kill(getpid(), SIGQUIT);
  }
  sleep_for(ending.orderly ? kOrderlyLimit : kFailureLimit);
}

SignalHandler sigquit_handler() {
  struct sigaction action {};
  sigaction(SIGQUIT, nullptr, &action);
  return action.sa_handler;
}

void prepare_to_leave(const Job& job, SignalHandler before_join) {
  // A handler that takes SIGSYS too is for crashes.
  struct sigaction for_crashes {};
  sigaction(SIGSYS, nullptr, &for_crashes);
  if (before_join == SIG_DFL || before_join == for_crashes.sa_handler)
    library_sigquit_handler = sigquit_handler();
  exit_team = job.duplicate();
  node_process = getpid();
  on_exit(on_process_exit, nullptr);
  for (const int number : kEndingSignals) {
    sigaction(number, nullptr, &earlier_actions[number]);
    if (earlier_actions[number].sa_handler != SIG_IGN) std::signal(number, on_ending_signal);
  }
}

void follow_ended_job() {
  const int code = await_job_exit_code();
  if (is_first_to_tell()) {
    if (client_catches_sigquit()) std::raise(SIGQUIT);
  } else if (state.concurrent && !this_thread_leaves) {
    leave_it_to_another_thread();
  }
  // Exit handlers and destructors would run under the feet of other threads.
  if (state.concurrent) core::quit(code);
  std::exit(end_job(code));
}

bool leaving() { return phase == Phase::kLeaving; }

}  // namespace farside::gasnet

void gasnet_exit(int exitcode) {
  using namespace farside::gasnet;
  std::exit(getpid() == node_process ? end_job(exitcode & 255) : exitcode);
}
