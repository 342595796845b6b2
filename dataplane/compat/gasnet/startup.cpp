// Joining, attaching, and what a node can ask about its job.

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compat/gasnet/debugging.hpp"
#include "compat/gasnet/environment.hpp"
#include "compat/gasnet/leaving.hpp"
#include "compat/gasnet/messages.hpp"
#include "compat/gasnet/settings.hpp"
#include "compat/gasnet/state.hpp"

namespace farside::gasnet {

State state;

namespace {

/// Numbered from 0, in the order of their first nodes.
std::vector<gasnet_node_t> number_supernodes(const Job& job) {
  const int first_of_host = job.host_team().job_rank(0);
  std::vector<gasnet_node_t> numbers = job.all_gather<gasnet_node_t>(
      job.shares_memory_with(first_of_host) ? first_of_host : job.rank());
  gasnet_node_t count = 0;
  for (gasnet_node_t node = 0; node < numbers.size(); ++node) {
    numbers[node] = numbers[node] == node ? count++ : numbers[numbers[node]];
  }
  return numbers;
}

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
  std::vector<gasnet_node_t> supernodes = number_supernodes(job);
  std::vector<core::Region> parts;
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

/// As node 0's environment has it, so that all nodes agree.
std::optional<GuestAccess> wanted_exposure() {
  const char* given = gasnet_getenv("FARSIDE_GASNET_EXPOSE");
  std::string word;
  for (const unsigned char message : std::string_view(given == nullptr ? "" : given)) {
    if (std::isalnum(message) != 0) word += static_cast<char>(std::tolower(message));
  }
  if (word.empty() || word == "off") return std::nullopt;
  if (word == "readonly") return GuestAccess::kReadOnly;
  if (word == "readwrite") return GuestAccess::kReadWrite;
  throw_error(ErrorCode::kInvalidArgument,
              "FARSIDE_GASNET_EXPOSE must be off, read-only or read-write");
}

template <class Entry>
std::span<Entry> table_of(Entry* entries, int count) {
  if (count < 0 || (count > 0 && entries == nullptr)) {
    throw_error(ErrorCode::kInvalidArgument, "the table is null or has a negative size");
  }
  return {entries, static_cast<std::size_t>(count)};
}

/// Sets the entries that stand for a node to `describe(node)`.
template <class Entry, class Describe>
void fill(Entry* entries, int count, const Describe& describe) {
  const std::span<Entry> table = table_of(entries, count);
  for (int node = 0, nodes = joined().job.size(); node < std::min(nodes, count); ++node) {
    table[node] = describe(node);
  }
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

int farside_gasnet_init(int concurrent, const char* /*configuration*/) {
  if (membership != nullptr) {
    return or_code("gasnet_init", [] { fail_out_of_turn("called a second time"); });
  }
  const Status status = core::attempt([=] {
    launch_if_asked();
    state.concurrent = concurrent != 0;
    const SignalHandler before_join = sigquit_handler();
    membership = new Membership(state.concurrent);
    state.job = &membership->job;
    membership->agree_on_limits();
    prepare_debugging();
    prepare_to_leave(membership->job, before_join);
  });
  if (status.ok()) return GASNET_OK;
  // Many programs do not look at the result, and nothing can be done without a job.
  if (status.code() != ErrorCode::kJobFailed) core::report("gasnet_init", status.take_error());
  core::quit(1);
}

int gasnet_attach(gasnet_handlerentry_t* table, int numentries, uintptr_t segsize,
                  uintptr_t /*minheapoffset*/) {
  return or_code(__func__, [=] {
    Membership& own = joined();
    if (!state.parts.empty()) fail_out_of_turn("called a second time");
    if (segsize % GASNET_PAGESIZE != 0) {
      throw_error(ErrorCode::kInvalidArgument, "a segment of ", segsize,
                  " bytes is no multiple of GASNET_PAGESIZE, ", GASNET_PAGESIZE);
    }
    if (own.size_setting && segsize > *own.size_setting) {
      throw_error(ErrorCode::kExhausted, "a segment of ", segsize, " bytes is more than the ",
                  *own.size_setting, " that GASNET_MAX_SEGSIZE allows");
    }
    const std::vector<gasnet_handlerentry_t> assigned = assign_indexes(table_of(table, numentries));
    const std::optional<GuestAccess> exposure = wanted_exposure();
    const Segment<std::byte> segment = own.job.allocate<std::byte>(segsize);
    if (exposure) own.job.expose("segment", segment, *exposure);
    state.parts = own.parts = core::regions_of(own.job, segment);
    for (int entry = 0; entry < numentries; ++entry) {
      // A table with nothing to assign may be in read-only memory.
      if (table[entry].index == 0) table[entry].index = assigned[entry].index;
    }
    register_client_handlers(assigned);
  });
}

uintptr_t gasnet_getMaxLocalSegmentSize() {
  return value_or_die(__func__, [] { return joined().local_limit; });
}

uintptr_t gasnet_getMaxGlobalSegmentSize() {
  return value_or_die(__func__, [] { return joined().global_limit; });
}

gasnet_node_t gasnet_mynode() {
  return value_or_die(__func__, [] { return joined().job.rank(); });
}

gasnet_node_t gasnet_nodes() {
  return value_or_die(__func__, [] { return joined().job.size(); });
}

int gasnet_getSegmentInfo(gasnet_seginfo_t* seginfo_table, int numentries) {
  return or_code(__func__, [=] {
    attached_job();
    fill(seginfo_table, numentries, [](int node) {
      const SegmentPart& part = state.parts[node];
      return gasnet_seginfo_t{reinterpret_cast<void*>(part.address), part.bytes};
    });
  });
}

int gasnet_getNodeInfo(gasnet_nodeinfo_t* nodeinfo_table, int numentries) {
  return or_code(__func__, [=] {
    fill(nodeinfo_table, numentries, [](int node) {
      const core::Region part = state.parts.empty() ? core::Region{} : state.parts[node];
      return gasnet_nodeinfo_t{
          static_cast<gasnet_node_t>(state.job->host_of(node)), membership->supernodes[node],
          part.direct == nullptr ? 0 : reinterpret_cast<uintptr_t>(part.direct) - part.address};
    });
  });
}

char* gasnet_getenv(const char* name) {
  if (membership == nullptr) return std::getenv(name);
  return value_or_die(__func__, [=] { return membership->environment.find(name); });
}

int gasnet_set_waitmode(int wait_mode) {
  return or_code(__func__, [=] {
    switch (wait_mode) {
      case GASNET_WAIT_SPIN: return joined().job.set_wait_mode(WaitMode::kSpin);
      case GASNET_WAIT_BLOCK: return joined().job.set_wait_mode(WaitMode::kSleep);
      case GASNET_WAIT_SPINBLOCK: return joined().job.set_wait_mode(WaitMode::kAdaptive);
      default: throw_error(ErrorCode::kInvalidArgument, wait_mode, " is no wait mode");
    }
  });
}
