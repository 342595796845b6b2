// Joining a job through either interface, and GASNet-1's attach.

#include "compat/gasnet/startup.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "compat/gasnet/debugging.hpp"
#include "compat/gasnet/environment.hpp"
#include "compat/gasnet/ex/teams.hpp"
#include "compat/gasnet/handlers.hpp"
#include "compat/gasnet/leaving.hpp"
#include "compat/gasnet/settings.hpp"
#include "compat/gasnet/topology.hpp"
#include "compat/gasnet/waiting_call.hpp"

namespace farside::gasnet {

State state;

namespace {

/// The answers to calls that are not collective, and that only the whole job can give.
struct Membership {
  explicit Membership(bool concurrent)
      : job(join({.threads = concurrent ? Threads::kMultiple : Threads::kSingle,
                  .describe_call = describe_waiting_call,
                  .on_end = on_job_end})) {}

  /// Collective. It needs `gasnet_getenv`.
  void agree_on_limits() {
    size_setting = segment_size_setting(job.host_team().size());
    // With nothing to pin, the segment is reached by messages.
    const std::uint64_t pinned = job.local_pinned_limit();
    local_limit = std::min(pinned != 0 ? pinned : job.local_segment_limit(),
                           size_setting.value_or(UINT64_MAX));
    global_limit = job.all_reduce(local_limit, Min());
  }

  Job job;
  std::optional<std::uint64_t> size_setting;
  std::uint64_t local_limit = 0;
  std::uint64_t global_limit = 0;
  Environment environment{job};
};

Membership* membership = nullptr;

Membership& joined() {
  if (membership == nullptr) fail_out_of_turn("");
  return *membership;
}

/// As the program got them. It may have changed them by the time that it calls `gasnet_init`.
std::vector<std::string>& first_arguments() {
  static std::vector<std::string> only;
  return only;
}
[[gnu::constructor]] void keep_arguments(int count, char** arguments) {
  if (count > 1) first_arguments().assign(arguments + 1, arguments + count);
}

/// GASNet's smp conduit starts that many processes in `gasnet_init`.
void launch_if_asked() {
  const char* name = "GASNET_PSHM_NODES";
  if (setting(name).empty()) return;
  const std::int64_t nodes = gasnett_parse_int(setting(name).c_str(), 0);
  if (nodes < 1 || nodes > GASNET_MAXNODES) {
    throw_error(ErrorCode::kInvalidArgument, name, " is '", setting(name),
                "'; it must be from 1 to ", GASNET_MAXNODES);
  }
  if (nodes > 1) core::launch_if_alone(static_cast<int>(nodes), first_arguments());
}

/// `build` has the bits of FARSIDE_GASNET_BUILD.
void join_job(int build) {
  const KeptFloatingPointFlags kept;
  launch_if_asked();
  state.concurrent = (build & FARSIDE_GASNET_BUILD_PAR) != 0;
  const SignalHandler before_join = sigquit_handler();
  membership = new Membership(state.concurrent);
  const Job& job = membership->job;
  state.job = &job;
  if (learn_topology(job) != 1 && (build & FARSIDE_GASNET_BUILD_SMP) != 0) {
    throw_error(ErrorCode::kMisuse,
                "this program was built for the smp conduit, whose ranks must all share memory; "
                "build it for the udp conduit");
  }
  membership->agree_on_limits();
  open_handler_table(job);
  make_primordial_team(job);
  prepare_debugging();
  prepare_to_leave(job, before_join);
}

int initialise(const char* call, int build, const char* client_name, gex_Flags_t flags) {
  if (membership != nullptr) return or_code(call, [] { fail_out_of_turn("called a second time"); });
  the_client() = {client_name, flags};
  const Status status = core::attempt([=] { join_job(build); });
  if (status.ok()) return GASNET_OK;
  // Many programs do not look at the result, and nothing can be done without a job.
  if (status.code() != ErrorCode::kJobFailed) core::report(call, status.take_error());
  core::quit(1);
}

}  // namespace

void check_segment_size(std::uint64_t bytes) {
  if (const std::optional<std::uint64_t>& limit = joined().size_setting; limit && bytes > *limit) {
    throw_error(ErrorCode::kExhausted, "a segment of ", bytes, " bytes is more than the ", *limit,
                " that GASNET_MAX_SEGSIZE allows");
  }
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

int farside_gex_Client_Init(gex_Client_t* client_p, gex_EP_t* ep_p, gex_TM_t* tm_p,
                            const char* name, gex_Flags_t flags, int build,
                            const char* /*configuration*/) {
  const char* call = "gex_Client_Init";
  int code = or_code(call, [=] {
    given(client_p, "client_p");
    given(ep_p, "ep_p");
    given(tm_p, "tm_p");
    given(name, "the client's name");
  });
  if (code == GASNET_OK) code = initialise(call, build, name, flags);
  if (code != GASNET_OK) return code;
  state.parts = make_segment_table(0);
  gasnet_QueryGexObjects(client_p, ep_p, tm_p, nullptr);
  return GASNET_OK;
}

int farside_gasnet_init(int build, const char* /*configuration*/) {
  return initialise("gasnet_init", build, "LEGACY", GEX_FLAG_USES_GASNET1);
}

int gasnet_attach(gasnet_handlerentry_t* table, int numentries, uintptr_t segsize,
                  uintptr_t /*minheapoffset*/) {
  return or_code(__func__, [=] {
    const Job& job = joined_job();
    if (!state.parts.empty()) fail_out_of_turn("called a second time, or after gex_Client_Init");
    if (segsize % GASNET_PAGESIZE != 0) {
      throw_error(ErrorCode::kInvalidArgument, "a segment of ", segsize,
                  " bytes is no multiple of GASNET_PAGESIZE, ", GASNET_PAGESIZE);
    }
    std::vector<gex_AM_Entry_t> entries;
    for (const auto& [index, function] : table_of(table, numentries)) {
      entries.push_back({.gex_index = index, .gex_fnptr = function, .gex_nargs = kAnyArguments});
    }
    entries = assign_indexes(0, entries);
    attach_segment(segsize);
    state.parts = make_segment_table(0);
    for (int entry = 0; entry < numentries; ++entry) {
      // A table with nothing to assign may be in read-only memory.
      if (table[entry].index == 0) table[entry].index = entries[entry].gex_index;
    }
    register_handlers(0, entries);
    // Unlike a barrier, it runs no handler for a node that has returned.
    job.quiesce();
  });
}

void gasnet_QueryGexObjects(gex_Client_t* client_p, gex_EP_t* endpoint_p, gex_TM_t* tm_p,
                            gex_Segment_t* segment_p) {
  or_die(__func__, [=] {
    store_unless_null(tm_p, &primordial_team());
    store_unless_null(client_p, &the_client());
    store_unless_null(endpoint_p, &endpoint_at(0));
    store_unless_null(segment_p, endpoint_at(0).segment);
  });
}

uintptr_t gasnet_getMaxLocalSegmentSize() {
  return value_or_die(__func__, [] { return joined().local_limit; });
}

uintptr_t gasnet_getMaxGlobalSegmentSize() {
  return value_or_die(__func__, [] { return joined().global_limit; });
}

char* gasnet_getenv(const char* name) {
  if (membership == nullptr) return std::getenv(name);
  return value_or_die(__func__, [=] { return membership->environment.find(name); });
}
