// Handles, fences, read-modify-write and mutexes.

#include <armcix.h>

#include <bit>
#include <memory>

#include "compat/armci/state.hpp"
#include "compat/late_fence.hpp"

struct armcix_mutex_hdl_s {  // NOLINT: a C name
  farside::Mutexes mutexes;
};

namespace farside::armci {
namespace {

using Pending = compat::Pending<Piece>;

/// A handle that was never initialised may hold any number, and then only waits for too much.
std::uint64_t last_of(const armci_hdl_t* handle) {
  return handle == nullptr ? Pending::kAll : std::bit_cast<std::uint64_t>(*handle);
}

template <class T>
void fetch_and_add(void* local, void* remote, int value, int process) {
  const GlobalPtr<T> word = place_of<T>(process, remote);
  *static_cast<T*>(local) = active->job.fetch_add(word, value);
}

template <class T>
void exchange(void* local, void* remote, int process) {
  const GlobalPtr<T> word = place_of<T>(process, remote);
  *static_cast<T*>(local) = active->job.swap(word, *static_cast<T*>(local));
}

const Mutexes& world_mutexes() {
  if (!state().mutexes) fail(ErrorCode::kMisuse, "called before ARMCI_Create_mutexes");
  return *active->mutexes;
}

}  // namespace

void track(Request request, armci_hdl_t* handle, std::vector<Piece> borrowed) {
  const std::uint64_t number = state().pending.add(request, std::move(borrowed));
  if (handle != nullptr) *handle = std::bit_cast<armci_hdl_t>(number);
}

}  // namespace farside::armci

using namespace farside;
using namespace farside::armci;

void ARMCI_INIT_HANDLE(armci_hdl_t* handle) {
  if (handle != nullptr) *handle = {};
}

void ARMCI_SET_AGGREGATE_HANDLE(armci_hdl_t* /*handle*/) {}
void ARMCI_UNSET_AGGREGATE_HANDLE(armci_hdl_t* /*handle*/) {}

int ARMCI_Wait(armci_hdl_t* handle) {
  return or_die(__func__, [=] { state().pending.wait(last_of(handle)); });
}

int ARMCI_Test(armci_hdl_t* handle) {
  return or_die(__func__, [=] { return state().pending.test(last_of(handle)) ? 0 : 1; });
}

int ARMCI_WaitProc(int proc) {
  return or_die(__func__, [=] { state().job.flush(proc); });
}

int ARMCI_WaitAll() {
  return or_die(__func__, [] { state().pending.wait(Pending::kAll); });
}

[[gnu::flatten]] void ARMCI_Fence(int proc) {
  or_die(__func__, [=] { state().job.flush(proc); });
  compat::LateFence::after_complete_write();
}

void ARMCI_AllFence() {
  or_die(__func__, [] { state().job.fence(); });
}

void ARMCI_Barrier() {
  or_die(__func__, [] { state().job.barrier(); });
}

[[gnu::flatten]] int ARMCI_Rmw(int op, void* local, void* remote, int value, int proc) {
  return or_die(__func__, [=] {
    switch (op) {
      case ARMCI_FETCH_AND_ADD: return fetch_and_add<int>(local, remote, value, proc);
      case ARMCI_FETCH_AND_ADD_LONG: return fetch_and_add<long>(local, remote, value, proc);
      case ARMCI_SWAP: return exchange<int>(local, remote, proc);
      case ARMCI_SWAP_LONG: return exchange<long>(local, remote, proc);
      default: fail(ErrorCode::kInvalidArgument, op, " is no read-modify-write operation");
    }
  });
}

int ARMCI_Create_mutexes(int count) {
  return or_die(__func__, [=] {
    if (state().mutexes) fail(ErrorCode::kMisuse, "called again before ARMCI_Destroy_mutexes");
    active->mutexes = active->job.allocate_mutexes(checked_count(count));
  });
}

int ARMCI_Destroy_mutexes() {
  return or_die(__func__, [] {
    state().job.free(world_mutexes());
    active->mutexes.reset();
  });
}

void ARMCI_Lock(int mutex, int proc) {
  or_die(__func__, [=] { world_mutexes().at(proc, checked_count(mutex)).lock(); });
}

void ARMCI_Unlock(int mutex, int proc) {
  or_die(__func__, [=] { world_mutexes().at(proc, checked_count(mutex)).unlock(); });
}

armcix_mutex_hdl_t ARMCIX_Create_mutexes_hdl(int count, ARMCI_Group* group) {
  return or_die(__func__, [=] {
    return new armcix_mutex_hdl_s{team_of(group).allocate_mutexes(checked_count(count))};
  });
}

int ARMCIX_Destroy_mutexes_hdl(armcix_mutex_hdl_t mutexes) {
  const std::unique_ptr<armcix_mutex_hdl_s> owned(mutexes);
  return or_die(__func__, [=] { state().job.free(mutexes->mutexes); });
}

void ARMCIX_Lock_hdl(armcix_mutex_hdl_t mutexes, int mutex, int proc) {
  or_die(__func__, [=] { mutexes->mutexes.at(proc, checked_count(mutex)).lock(); });
}

int ARMCIX_Trylock_hdl(armcix_mutex_hdl_t mutexes, int mutex, int proc) {
  return or_die(__func__,
                [=] { return mutexes->mutexes.at(proc, checked_count(mutex)).try_lock() ? 0 : 1; });
}

void ARMCIX_Unlock_hdl(armcix_mutex_hdl_t mutexes, int mutex, int proc) {
  or_die(__func__, [=] { mutexes->mutexes.at(proc, checked_count(mutex)).unlock(); });
}

FARSIDE_ARMCI_SYNC_CALLS(FARSIDE_ARMCI_PROFILED)
