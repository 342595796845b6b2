// Joining a job, and every way of leaving one.

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "api/entry.hpp"
#include "base/exit_delay.hpp"
#include "base/process.hpp"
#include "bootstrap/from_broadcast.hpp"
#include "bootstrap/spawn.hpp"

namespace farside {

constinit Runtime* current_runtime = nullptr;

namespace {

std::atomic<pid_t> joined_process = 0;
std::terminate_handler outer_terminate_handler = nullptr;

/// Runs in a forked child, which has the rank's shared memory and descriptors but is no rank. With
/// no runtime and the fast path closed, each of its calls ends in `fail_no_job`.
void disown_job() {
  detail::fast_path.open.store(false, std::memory_order_relaxed);
  // The agent learns of a rank's death from this socket's closing.
  if (Runtime* runtime = std::exchange(current_runtime, nullptr)) close(runtime->agent.socket());
}

void halt_network() {
  if (current_runtime != nullptr && current_runtime->network) current_runtime->network->halt();
}

/// Leaves the type and `text` of the exception being handled for the agent's message. The process
/// then aborts as it would without Farside, and so leaves its core file.
void note_uncaught_exception(const char* text) {
  if (current_runtime == nullptr) return;
  const char* mangled = abi::__cxa_current_exception_type()->name();
  const std::unique_ptr<char, decltype(&std::free)> type(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  auto& note = current_runtime->engine.status().uncaught_exception;
  std::snprintf(note.data(), note.size(), "%s%s%s", type ? type.get() : mangled,
                *text == '\0' ? "" : ": ", text);
}

/// Makes an uncaught `Error` the job's one message, in place of an abort on every rank.
[[noreturn]] void on_terminate() {
  try {
    if (const std::exception_ptr uncaught = std::current_exception()) {
      std::rethrow_exception(uncaught);
    }
  } catch (const ReportedError&) {
    flush_and_quit(1);
  } catch (const Error& error) {
    if (Runtime* runtime = current_runtime) {
      runtime->agent.end_job(bootstrap::Fail{std::string(without_signature(error.what()))});
      flush_and_quit(runtime->agent.ending().exit_code);
    }
    if (error.code() != ErrorCode::kJobFailed) std::fprintf(stderr, "farside: %s\n", error.what());
    flush_and_quit(1);
  } catch (const std::exception& error) {
    note_uncaught_exception(error.what());
  } catch (...) {
    note_uncaught_exception("");
  }
  outer_terminate_handler();
  std::abort();
}

}  // namespace

void fail_no_job(const char* action) {
  if (joined_process != 0 && joined_process != getpid()) {
    fail(ErrorCode::kMisuse, action, " in a forked child of the rank, pid ", joined_process.load(),
         "; only the process that joined the job may call Farside");
  }
  fail(ErrorCode::kMisuse, action, joined_process == 0 ? " before join()" : " after finish()");
}

void core::launch_if_alone(int ranks, std::span<const std::string> arguments) {
  if (!bootstrap::has_launcher()) bootstrap::exec_launcher(ranks, arguments);
}

Job join(const JoinOptions& options) {
  if (joined_process.exchange(getpid()) != 0) {
    fail(ErrorCode::kMisuse, "join() is called a second time; a process joins one job, once");
  }
  outer_terminate_handler = std::set_terminate(on_terminate);
  const Settings settings{.survives = options.survive};
  bootstrap::Rendezvous rendezvous =
      bootstrap::find_agent(options.bootstrap ? bootstrap::agree_on_launch_info(*options.bootstrap)
                                              : bootstrap::read_launch_info());
  sign_errors_as(rendezvous.rank);
  current_runtime =
      std::make_unique<Runtime>(options, settings, std::move(rendezvous), open_transports)
          .release();
  // Runs ahead of UCX's own destructors, which the helper thread must not run beside.
  std::atexit(halt_network);
  std::atexit(ExitDelay::wait);
  pthread_atfork(nullptr, nullptr, disown_job);
  current_runtime->start();
  return {current_runtime->placement.rank(), current_runtime->placement.size()};
}

Job core::joined_job() {
  const Placement& placement = runtime_for("a call").placement;
  Job job(placement.rank(), placement.size());
  job.owner_ = false;
  return job;
}

Job::~Job() {
  Runtime* runtime = current_runtime;
  if (!owner_ || runtime == nullptr) return;
  halt_network();
  // Usually the process ends first, and its exit code says more.
  runtime->agent.fail_later("destroyed its Job without calling finish()",
                            std::chrono::milliseconds(500));
}

void Job::finish() {
  Runtime& runtime = enter("finish");
  std::exception_ptr error = runtime.complete_operations();
  if (const std::exception_ptr later = runtime.attributes.delete_all(std::nullopt); !error)
    error = later;
  enter("finish").finish();
  delete std::exchange(current_runtime, nullptr);
  if (error) std::rethrow_exception(error);
}

Ending Job::wait_for_end() {
  if (detail::restrictions != 0) enter("wait_for_end");
  runtime_for("wait_for_end").engine.outlive_job();
  try {
    finish();
    return {};
  } catch (const Error&) {
    if (current_runtime == nullptr || !current_runtime->agent.ended()) throw;
  }
  return current_runtime->ending();
}

void Job::exit(int code) const {
  if (code < 0 || code > 255) {
    fail(ErrorCode::kOutOfRange, "exit code ", code, " is outside 0 to 255");
  }
  Runtime& runtime = runtime_for("exit");
  if (runtime.has_on_end) {
    runtime.agent.end_job(bootstrap::Exit{code});
    runtime.engine.check_alive();
  }
  runtime.engine.exit_job(code);
}

void Job::report_failure(std::string_view cause, int code) const {
  if (code < 1 || code > 255) {
    fail(ErrorCode::kOutOfRange, "a failure's exit code ", code, " is outside 1 to 255");
  }
  constexpr std::size_t kMaxCauseBytes = 4096;
  runtime_for("report_failure")
      .agent.end_job(
          bootstrap::Fail{std::string(without_signature(cause).substr(0, kMaxCauseBytes)), code});
}

std::string Job::name() const { return runtime_for("name").admission.welcome.job; }

int Job::host_of(int rank) const {
  const Runtime& runtime = runtime_for("host_of");
  runtime.placement.check_rank(rank, "host_of");
  return runtime.host_state.hosts().node_of(rank);
}

bool Job::shares_memory_with(int rank) const {
  const Placement& placement = runtime_for("shares_memory_with").placement;
  placement.check_rank(rank, "shares_memory_with");
  return placement.local_index(rank) >= 0;
}

}  // namespace farside
