#pragma once

#include <armci.h>

#include <farside/farside.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <vector>

#include <farside/core.hpp>

#include "compat/armci/spare_segments.hpp"

/// Gives ARMCI_<name> its second name, in the file that defines it.
#define FARSIDE_ARMCI_PROFILED(name) \
  extern "C" [[gnu::alias("ARMCI_" #name)]] decltype(ARMCI_##name) PARMCI_##name;

#pragma GCC visibility push(hidden)
namespace farside::armci {

using core::Region, core::Status, core::throw_error;

struct Group {
  Team team;
  /// The world's rank for each of the group's.
  std::vector<int> members;
  SpareSegments spares;
};

/// What the calls share, from the first `ARMCI_Init` until `MPI_Finalize`.
struct State {
  State(Job joined, bool several_threads)
      : job(std::move(joined)), concurrent(several_threads), regions(job.size()) {}

  /// A lock on `guard`, or none where one thread at a time calls.
  template <class Lock = std::unique_lock<std::shared_mutex>>
  [[nodiscard]] Lock lock(std::shared_mutex& guard) const {
    return concurrent ? Lock(guard) : Lock();
  }

  Job job;
  const bool concurrent;
  /// Inits less Finalizes.
  int users = 0;
  ARMCI_Group world{};
  ARMCI_Group default_group{};
  std::optional<Mutexes> mutexes;

  std::shared_mutex tables_guard;
  core::AddressMap regions;
  /// Programs copy an `ARMCI_Group`, so its communicator is what identifies it.
  std::map<MPI_Comm, Group> groups;

  /// A handle holds the number of its last operation here. It stays empty if `concurrent`.
  core::RequestQueue<Piece> pending;
};

/// Null unless ARMCI is initialised.
extern State* active;

inline State& state() {
  if (active == nullptr) [[unlikely]]
    throw_error(ErrorCode::kMisuse, "called before ARMCI_Init or after ARMCI_Finalize");
  return *active;
}

/// Throws if it is negative.
inline std::size_t checked_count(long count) {
  if (count < 0) [[unlikely]]
    throw_error(ErrorCode::kInvalidArgument, "a size or count is ", count);
  return count;
}

void check_process(int process);

/// The region that was found last, since many calls go where the one before did. It is empty where
/// threads call at once, and after anything that may have freed it.
extern Region recent;

const Region& look_up(int process, const void* address, std::uint64_t bytes);

/// The region of `process` that holds `bytes` at `address`, until this thread's next such call.
/// Throws if there is none.
[[gnu::always_inline]] inline const Region& region_of(int process, const void* address,
                                                      std::uint64_t bytes) {
  if (recent.rank == process && recent.holds(address, bytes)) [[likely]]
    return recent;
  return look_up(process, address, bytes);
}

[[gnu::always_inline]] inline core::Place place_of(int process, const void* address,
                                                   std::uint64_t bytes) {
  const Region& region = region_of(process, address, bytes);
  return region.at(region.offset_of(address));
}

/// Forgets one allocation of `team`, or all.
void forget_regions(const Team& team, std::optional<std::uint64_t> segment = std::nullopt);

/// Throws unless the caller is a member.
Group& group_of(const ARMCI_Group* group);
inline Team team_of(const ARMCI_Group* group) { return group_of(group).team; }
/// Makes a group that owns `comm`, for a team of the same processes in the same order.
ARMCI_Group add_group(MPI_Comm comm, const Team& team);

/// Has a wait for `handle`, unless that is null, and every wait for all, complete `request`.
Status track(Request request, armci_hdl_t* handle, std::vector<Piece> borrowed);

/// Prints `error` as that of `call`, and ends Farside's job and MPI's with it.
[[noreturn]] void abort_job(const char* call, const Error& error, int code);
[[noreturn]] void die(const char* call, Status failure);

/// Runs the body of a call, which may throw or return a `Status`. Returns ARMCI's 0 for success.
template <class Body>
[[gnu::always_inline]] inline int or_die(const char* call, const Body& body) {
  if (const Status status = core::attempt(body); !status.ok()) [[unlikely]]
    die(call, status);
  return 0;
}

/// The same for a body that returns the call's result.
template <class Body>
[[gnu::always_inline]] inline auto value_or_die(const char* call, const Body& body) {
  decltype(body()) value{};
  or_die(call, [&] { value = body(); });
  return value;
}

}  // namespace farside::armci
#pragma GCC visibility pop
