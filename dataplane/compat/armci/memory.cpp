// An allocation is a segment.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "compat/armci/state.hpp"

namespace farside::armci {
namespace {

void allocate(void** addresses, armci_size_t bytes, const Team& team) {
  const auto segment = team.allocate<std::byte>(checked_count(bytes));
  const std::vector<Region> regions = core::regions_of(team, segment);
  bool any = false;
  for (const Region& region : regions) {
    *addresses++ = reinterpret_cast<void*>(region.address);
    any |= region.bytes != 0;
  }
  // With every address null, no free could say that it means this one.
  if (!any) return team.free(segment);
  const auto held = state().lock(state().tables_guard);
  state().regions.add(regions);
}

void release(void* address, const Team& team) {
  State& shared = state();
  const Region own = address == nullptr ? Region{} : region_of(shared.job.rank(), address, 1);
  if (address != nullptr && own.team != team.key()) {
    throw_error(ErrorCode::kInvalidArgument, "the memory at ", address,
                " was allocated by another group");
  }
  // A member with no bytes learns from the others which allocation is meant.
  const std::uint64_t agreed = team.all_reduce(own.segment, Max());
  if (agreed == 0) return;
  const std::uint64_t key = address == nullptr ? agreed : own.segment;
  team.free(Segment<std::byte>(key));
  forget_regions(team, key);
}

}  // namespace

Region recent;

[[gnu::noinline]] const Region& look_up(int process, const void* address, std::uint64_t bytes) {
  State& shared = state();
  const auto held = shared.lock<std::shared_lock<std::shared_mutex>>(shared.tables_guard);
  const Region* region = shared.regions.find(process, address, bytes);
  if (region == nullptr) {
    check_process(process);
    throw_error(ErrorCode::kOutOfRange, bytes, " bytes at ", address, " of process ", process,
                " are not inside one allocation that ARMCI_Malloc made for it");
  }
  static thread_local Region copy;
  return (shared.concurrent ? copy : recent) = *region;
}

void forget_regions(const Team& team, std::optional<std::uint64_t> segment) {
  State& shared = state();
  const auto held = shared.lock(shared.tables_guard);
  shared.regions.remove(team, segment);
  if (!shared.concurrent) recent = {};
}

}  // namespace farside::armci

using namespace farside::armci;

int ARMCI_Malloc(void** addresses, armci_size_t bytes) {
  return or_die(__func__, [=] { allocate(addresses, bytes, state().job); });
}

int ARMCI_Malloc_group(void** addresses, armci_size_t bytes, ARMCI_Group* group) {
  return or_die(__func__, [=] { allocate(addresses, bytes, team_of(group)); });
}

int ARMCI_Malloc_memdev(void** addresses, armci_size_t bytes, const char* /*device*/) {
  return PARMCI_Malloc(addresses, bytes);
}

int ARMCI_Malloc_group_memdev(void** addresses, armci_size_t bytes, ARMCI_Group* group,
                              const char* /*device*/) {
  return ARMCI_Malloc_group(addresses, bytes, group);
}

int ARMCI_Free(void* address) {
  return or_die(__func__, [=] { release(address, state().job); });
}

int ARMCI_Free_group(void* address, ARMCI_Group* group) {
  return or_die(__func__, [=] { release(address, team_of(group)); });
}

int ARMCI_Free_memdev(void* address) { return PARMCI_Free(address); }

void* ARMCI_Malloc_local(armci_size_t bytes) {
  return value_or_die(__func__, [=] {
    void* address = std::malloc(std::max<std::size_t>(checked_count(bytes), 1));
    if (address == nullptr)
      throw_error(farside::ErrorCode::kExhausted, "there is no room for ", bytes, " bytes");
    return address;
  });
}

int ARMCI_Free_local(void* address) {
  std::free(address);
  return 0;
}

void ARMCI_Access_begin(void* /*address*/) { std::atomic_thread_fence(std::memory_order_seq_cst); }
void ARMCI_Access_end(void* /*address*/) { std::atomic_thread_fence(std::memory_order_seq_cst); }

void ARMCI_Copy(void* src, void* dst, int bytes) {
  or_die(__func__, [=] { std::memmove(dst, src, checked_count(bytes)); });
}

FARSIDE_ARMCI_MEMORY_CALLS(FARSIDE_ARMCI_PROFILED)
