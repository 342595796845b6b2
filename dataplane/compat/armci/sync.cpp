// Handles, fences, read-modify-write and mutexes.

#include <armcix.h>

#include <bit>
#include <memory>

#include "compat/armci/state.hpp"

struct armcix_mutex_hdl_s {  // NOLINT: a C name
  farside::Mutexes mutexes;
};

namespace farside::armci {
namespace {

/// A handle that was never initialised may hold any number, and then only waits for too much.
std::uint64_t last_of(const armci_hdl_t* handle) {
  return handle == nullptr ? core::RequestQueue<Piece>::kAll
                           : std::bit_cast<std::uint64_t>(*handle);
}

template <core::AtomicOp Op, class T>
Status fetch(void* local, void* remote, T operand, int process) {
  return core::atomic<Op, T>(place_of(process, remote, sizeof(T)), operand, 0,
                             static_cast<T*>(local), core::Completion::kBlocking)
      .status;
}

const Mutexes& world_mutexes() {
  if (!state().mutexes) throw_error(ErrorCode::kMisuse, "called before ARMCI_Create_mutexes");
  return *active->mutexes;
}

}  // namespace

Status track(Request request, armci_hdl_t* handle, std::vector<Piece> borrowed) {
  const Status status = state().pending.add(request, std::move(borrowed));
  if (handle != nullptr) *handle = std::bit_cast<armci_hdl_t>(active->pending.newest());
  return status;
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
  return or_die(__func__, [=] { return state().pending.wait(last_of(handle)); });
}

int ARMCI_Test(armci_hdl_t* handle) {
  bool complete = false;
  or_die(__func__, [&] { return state().pending.test(complete, last_of(handle)); });
  return complete ? 0 : 1;
}

int ARMCI_WaitProc(int proc) {
  return or_die(__func__, [=] {
    state();
    return core::flush(proc);
  });
}

int ARMCI_WaitAll() {
  return or_die(__func__, [] { return state().pending.wait(); });
}

[[gnu::flatten]] void ARMCI_Fence(int proc) {
  or_die(__func__, [=] {
    state();
    return core::flush(proc);
  });
  core::LateFence::after_complete_write();
}

void ARMCI_AllFence() {
  or_die(__func__, [] {
    state();
    return core::fence();
  });
}

void ARMCI_Barrier() {
  or_die(__func__, [] { return core::barrier(state().job.key()); });
}

[[gnu::flatten]] int ARMCI_Rmw(int op, void* local, void* remote, int value, int proc) {
  return or_die(__func__, [=] {
    using enum core::AtomicOp;
    switch (op) {
      case ARMCI_FETCH_AND_ADD: return fetch<kAdd, int>(local, remote, value, proc);
      case ARMCI_FETCH_AND_ADD_LONG: return fetch<kAdd, long>(local, remote, value, proc);
      case ARMCI_SWAP: return fetch<kSwap>(local, remote, *static_cast<int*>(local), proc);
      case ARMCI_SWAP_LONG: return fetch<kSwap>(local, remote, *static_cast<long*>(local), proc);
      default: throw_error(ErrorCode::kInvalidArgument, op, " is no read-modify-write operation");
    }
  });
}

int ARMCI_Create_mutexes(int count) {
  return or_die(__func__, [=] {
    if (state().mutexes)
      throw_error(ErrorCode::kMisuse, "called again before ARMCI_Destroy_mutexes");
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
  return value_or_die(__func__, [=] {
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
  return value_or_die(
      __func__, [=] { return mutexes->mutexes.at(proc, checked_count(mutex)).try_lock() ? 0 : 1; });
}

void ARMCIX_Unlock_hdl(armcix_mutex_hdl_t mutexes, int mutex, int proc) {
  or_die(__func__, [=] { mutexes->mutexes.at(proc, checked_count(mutex)).unlock(); });
}

FARSIDE_ARMCI_SYNC_CALLS(FARSIDE_ARMCI_PROFILED)
