// Joining through MPI, leaving with it, errors, and domains.

#include <armcix.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <memory>

#include "compat/armci/state.hpp"
#include "compat/armci/waiting_call.hpp"

namespace farside::armci {

State* active = nullptr;

namespace {

/// A process joins one job, once, so this outlasts `ARMCI_Finalize`.
State* joined = nullptr;
pid_t joined_process = 0;
MPI_Comm world = MPI_COMM_NULL;
/// Whether all processes have come to `MPI_Finalize`.
bool finalizing = false;

bool mpi_runs() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

/// Another process may be unable to come to an ARMCI call until one of this process's MPI messages
/// has moved on. A probe that finds nothing makes MPI work on them.
void keep_mpi_moving() {
  constexpr int kUnlikelyTag = 32767;
  // Where ranks outnumber cores a probe yields too, which would double the time of short waits.
  constexpr std::chrono::microseconds kPeriod(200);
  static thread_local std::chrono::steady_clock::time_point due;
  const auto now = std::chrono::steady_clock::now();
  if (now < due || finalizing) return;
  due = now + kPeriod;
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, kUnlikelyTag, world, &found, MPI_STATUS_IGNORE);
}

Bootstrap bootstrap_over_world() {
  Bootstrap bootstrap{.broadcast = [](std::span<std::byte> data, int root) {
    MPI_Bcast(data.data(), static_cast<int>(data.size()), MPI_BYTE, root, world);
  }};
  int size = 0;
  MPI_Comm_rank(world, &bootstrap.rank);
  MPI_Comm_size(world, &size);
  bootstrap.hosts.resize(size);

  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  int first_rank = bootstrap.rank;
  MPI_Bcast(&first_rank, 1, MPI_INT, 0, host);
  MPI_Comm_free(&host);
  MPI_Allgather(&first_rank, 1, MPI_INT, bootstrap.hosts.data(), 1, MPI_INT, world);
  return bootstrap;
}

/// `MPI_Finalize` begins by deleting the attributes of `MPI_COMM_SELF`.
int on_mpi_finalize(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  return value_or_die("MPI_Finalize", [] {
    // MPICH over TCP hangs if one process answers another's closing of their connection before it
    // has begun its own, which a probe would do.
    joined->job.barrier();
    finalizing = true;
    joined->job.finish();
    active = nullptr;
    recent = {};
    delete std::exchange(joined, nullptr);
    return MPI_Comm_free(&world);
  });
}

void join_job(bool concurrent, MPI_Comm comm) {
  MPI_Comm_dup(comm, &world);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
  active = joined = new State(join({.threads = concurrent ? Threads::kMultiple : Threads::kSingle,
                                    .bootstrap = bootstrap_over_world(),
                                    .while_waiting = keep_mpi_moving,
                                    .describe_call = describe_waiting_call}),
                              concurrent);
  joined_process = getpid();
  joined->default_group = joined->world = add_group(world, joined->job.world());
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_mpi_finalize, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  MPI_Comm_free_keyval(&key);
}

/// With no `comm`, the world is that of an earlier call or else MPI's, and likewise with no
/// `thread_level`: Global Arrays gives none, and lets threads call if MPI does.
void initialise(std::optional<int> thread_level, std::optional<MPI_Comm> comm = std::nullopt) {
  if (!mpi_runs()) throw_error(ErrorCode::kMisuse, "called before MPI_Init or after MPI_Finalize");
  const bool concurrent = thread_level == MPI_THREAD_MULTIPLE;
  int provided = 0;
  MPI_Query_thread(&provided);
  if (concurrent && provided != MPI_THREAD_MULTIPLE) {
    throw_error(ErrorCode::kInvalidArgument,
                "MPI_THREAD_MULTIPLE needs MPI to have been started with it");
  }
  if (joined == nullptr) {
    join_job(thread_level.value_or(provided) == MPI_THREAD_MULTIPLE, comm.value_or(MPI_COMM_WORLD));
  }

  int likeness = MPI_UNEQUAL;
  MPI_Comm_compare(comm.value_or(joined->users > 0 ? world : MPI_COMM_WORLD), world, &likeness);
  if ((likeness != MPI_IDENT && likeness != MPI_CONGRUENT) || (concurrent && !joined->concurrent)) {
    throw_error(ErrorCode::kMisuse,
                "ARMCI was first initialised over other processes or for one thread; ",
                "a process cannot change either");
  }
  active = joined;
  ++active->users;
}

/// MPICH's launcher drops what is still in a process's pipes when it hears of an abort.
void wait_until_read(int output) {
  struct stat kind {};
  if (fstat(output, &kind) != 0 || !S_ISFIFO(kind.st_mode)) return;
  constexpr int kMaxMilliseconds = 2000;
  int unread = 0;
  for (int waited = 0;
       waited < kMaxMilliseconds && ioctl(output, FIONREAD, &unread) == 0 && unread > 0; ++waited) {
    usleep(1000);
  }
}

}  // namespace

void abort_job(const char* call, const Error& error, int code) {
  const int status = code % 256 == 0 ? 1 : code;
  core::report(call, error);
  // A forked child is no rank of either job.
  if (joined != nullptr && joined_process != getpid()) core::quit(status);
  wait_until_read(STDOUT_FILENO);
  wait_until_read(STDERR_FILENO);
  // MPI_Abort kills the ranks in any order, and the agents would blame the first.
  if (joined != nullptr) {
    joined->job.report_failure(error.message() + ", in " + call, status & 255);
  }
  if (mpi_runs()) MPI_Abort(MPI_COMM_WORLD, status);
  core::quit(status);
}

void die(const char* call, Status failure) {
  const Error error = failure.take_error();
  // The agent has printed the first failure. Unless MPI ends this process first, the library does
  // in 0.3 s, with the job's exit code. Leaving now would change the code that mpirun returns.
  if (error.code() == ErrorCode::kJobFailed) {
    if (joined == nullptr) core::quit(1);
    std::fflush(stdout);
    for (;;) pause();
  }
  abort_job(call, error, 1);
}

void check_process(int process) {
  if (const int size = state().job.size(); process < 0 || process >= size) {
    throw_error(ErrorCode::kOutOfRange, "there is no process ", process, "; the job's are 0 to ",
                size - 1);
  }
}

}  // namespace farside::armci

using namespace farside;
using namespace farside::armci;

int ARMCI_Init() {
  return or_die(__func__, [] { initialise(std::nullopt); });
}

int ARMCI_Init_args(int* /*argc*/, char*** /*argv*/) {
  return or_die(__func__, [] { initialise(std::nullopt); });
}

int ARMCI_Init_thread(int thread_level) {
  return or_die(__func__, [=] { initialise(thread_level); });
}

int ARMCI_Init_thread_comm(int thread_level, MPI_Comm comm) {
  return or_die(__func__, [=] { initialise(thread_level, comm); });
}

int ARMCI_Init_mpi_comm(MPI_Comm comm) {
  or_die(__func__, [=] { initialise(std::nullopt, comm); });
  return 1;
}

int ARMCI_Initialized() { return active != nullptr ? 1 : 0; }

int ARMCI_Finalize() {
  // Global Arrays and its TCGMSG layer both call it, for one Init.
  if (active == nullptr || --active->users > 0) return 0;
  return or_die(__func__, [] {
    if (active->mutexes) active->job.free(*std::exchange(active->mutexes, std::nullopt));
    for (const std::uint64_t segment : active->regions.segments_of(active->job)) {
      active->job.free(farside::Segment<std::byte>(segment));
    }
    forget_regions(active->job);
    group_of(&active->world).spares.free_all(active->job);
    active->job.barrier();
    active->default_group = active->world;
    recent = {};
    active = nullptr;
  });
}

void ARMCI_Cleanup() {}

void ARMCI_Error(const char* message, int code) {
  abort_job(
      __func__,
      core::error_of(ErrorCode::kMisuse, message == nullptr ? "" : message, " (code ", code, ')'),
      code);
}

void ARMCIX_Progress() {
  or_die(__func__, [] { state().job.poll(); });
}

// These two also work outside Init and Finalize, since error messages use them.
int armci_msg_me() {
  if (joined != nullptr) return joined->job.rank();
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int armci_msg_nproc() {
  if (joined != nullptr) return joined->job.size();
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

int armci_domain_count(armci_domain_t /*domain*/) { return armci_msg_nproc(); }
int armci_domain_nprocs(armci_domain_t /*domain*/, int /*id*/) { return 1; }
int armci_domain_id(armci_domain_t /*domain*/, int proc) { return proc; }
int armci_domain_my_id(armci_domain_t /*domain*/) { return armci_msg_me(); }
int armci_domain_same_id(armci_domain_t /*domain*/, int proc) { return ARMCI_Same_node(proc); }

int armci_domain_glob_proc_id(armci_domain_t /*domain*/, int id, int local_proc) {
  return value_or_die(__func__, [=] {
    if (local_proc != 0)
      throw_error(ErrorCode::kOutOfRange, "a domain has no process ", local_proc, ", only 0");
    return id;
  });
}

int ARMCI_Same_node(int proc) { return proc == armci_msg_me() ? 1 : 0; }
int ARMCI_Uses_shm() { return 0; }
int ARMCI_Uses_shm_grp(ARMCI_Group* /*group*/) { return 0; }
void ARMCI_Set_shm_limit(unsigned long /*bytes*/) {}

FARSIDE_ARMCI_STARTUP_CALLS(FARSIDE_ARMCI_PROFILED)
