// An allocation is a segment, or the start of each part of one that was freed.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "compat/armci/state.hpp"

/// Null unless the program has AddressSanitizer.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __asan_init();

namespace farside::armci {
namespace {

std::vector<Region> find_room(std::uint64_t bytes, Group& group) {
  const Team& team = group.team;
  if (!group.spares.empty()) {
    std::vector<Region> spare = group.spares.take(team.all_gather(bytes));
    if (!spare.empty()) return spare;
  }
  return core::regions_of(team, team.allocate<std::byte>(bytes));
}

void allocate(void** addresses, armci_size_t bytes, const ARMCI_Group* handle) {
  Group& group = group_of(handle);
  const std::vector<Region> regions = find_room(checked_count(bytes), group);
  bool any = false;
  for (const Region& region : regions) {
    *addresses++ = reinterpret_cast<void*>(region.address);
    any |= region.bytes != 0;
  }
  // With every address null, no free could say that it means this one.
  if (!any) return group.spares.give(group.team, Segment<std::byte>(regions[0].segment));
  const auto held = state().lock(state().tables_guard);
  state().regions.add(regions);
}

void release(void* address, const ARMCI_Group* handle) {
  Group& group = group_of(handle);
  const Team& team = group.team;
  const Region own = address == nullptr ? Region{} : region_of(state().job.rank(), address, 1);
  if (address != nullptr && own.team != team.key()) {
    throw_error(ErrorCode::kInvalidArgument, "the memory at ", address,
                " was allocated by another group");
  }
  core::fence().or_throw();
  // A member with no bytes learns from the others which allocation is meant.
  std::array<std::uint64_t, 3> maxima{own.segment, address == nullptr ? 0 : ~own.segment,
                                      __asan_init != nullptr ? 1U : 0U};
  team.all_reduce(std::span<std::uint64_t>(maxima), std::span<std::uint64_t>(maxima), Max());
  const auto [key, not_least_key, sanitized] = maxima;
  if (key == 0) return;
  if (key != ~not_least_key) {
    throw_error(ErrorCode::kMismatch,
                "the processes have given addresses of different allocations");
  }
  const Segment<std::byte> segment(key);
  // Only a new segment shows the sanitizer a use after free, or one past the end.
  sanitized != 0 ? team.free(segment) : group.spares.give(team, segment);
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
  return or_die(__func__, [=] { allocate(addresses, bytes, &state().world); });
}

int ARMCI_Malloc_group(void** addresses, armci_size_t bytes, ARMCI_Group* group) {
  return or_die(__func__, [=] { allocate(addresses, bytes, group); });
}

int ARMCI_Malloc_memdev(void** addresses, armci_size_t bytes, const char* /*device*/) {
  return PARMCI_Malloc(addresses, bytes);
}

int ARMCI_Malloc_group_memdev(void** addresses, armci_size_t bytes, ARMCI_Group* group,
                              const char* /*device*/) {
  return ARMCI_Malloc_group(addresses, bytes, group);
}

int ARMCI_Free(void* address) {
  return or_die(__func__, [=] { release(address, &state().world); });
}

int ARMCI_Free_group(void* address, ARMCI_Group* group) {
  return or_die(__func__, [=] { release(address, group); });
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
