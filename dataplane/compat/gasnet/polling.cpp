// Polling, waiting for a condition, and handler-safe locks.

#include "compat/gasnet/polling.hpp"

#include <memory>
#include <utility>

#include "compat/gasnet/state.hpp"

[[gnu::tls_model("initial-exec")]] __thread struct farside_gex_thread farside_gex_thread;

namespace farside::gasnet {
namespace {

static_assert(sizeof(farside_gasnet_waiter_t) >= sizeof(Waiter));
static_assert(sizeof(gex_HSL_t) == sizeof(HandlerLock));

Waiter* waiter_in(farside_gasnet_waiter_t* storage) { return reinterpret_cast<Waiter*>(storage); }

/// A free `HandlerLock` is a null pointer, which is what `GEX_HSL_INITIALIZER` gives.
HandlerLock& lock_in(gex_HSL_t* storage) { return *reinterpret_cast<HandlerLock*>(storage); }

void move_counts(farside_gex_traffic& from, detail::Traffic& to) {
  if (from.operations == 0) return;
  const auto [operations, further_bytes] = std::exchange(from, {});
  const std::uint64_t bytes = 8 * operations + further_bytes;
  if (state.concurrent) {
    to.operations.add_concurrently(operations);
    to.bytes.add_concurrently(bytes);
  } else {
    to.operations.add(operations);
    to.bytes.add(bytes);
  }
}

}  // namespace

void report_inlined_traffic_slowly() {
  move_counts(farside_gex_thread.puts, *detail::fast_path.puts);
  move_counts(farside_gex_thread.gets, *detail::fast_path.gets);
  move_counts(farside_gex_thread.atomics, *detail::fast_path.atomics);
}

}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

int gasnet_AMPoll() {
  return or_code(__func__, [] {
    attached_job();
    report_inlined_traffic();
    return core::spin_poll();
  });
}

void farside_gasnet_begin_wait(farside_gasnet_waiter_t* waiter) {
  report_inlined_traffic();
  std::construct_at(waiter_in(waiter));
}

void farside_gasnet_step_wait(farside_gasnet_waiter_t* waiter) {
  or_die("GASNET_BLOCKUNTIL", [=] {
    attached_job();
    waiter_in(waiter)->step();
  });
}

void farside_gasnet_end_wait(farside_gasnet_waiter_t* waiter) {
  std::destroy_at(waiter_in(waiter));
}

int gasnet_set_waitmode(int wait_mode) {
  return or_code(__func__, [=] {
    switch (wait_mode) {
      case GASNET_WAIT_SPIN: return joined_job().set_wait_mode(WaitMode::kSpin);
      case GASNET_WAIT_BLOCK: return joined_job().set_wait_mode(WaitMode::kSleep);
      case GASNET_WAIT_SPINBLOCK: return joined_job().set_wait_mode(WaitMode::kAdaptive);
      default: throw_error(ErrorCode::kInvalidArgument, wait_mode, " is no wait mode");
    }
  });
}

void gex_HSL_Init(gex_HSL_t* hsl) { std::construct_at(&lock_in(hsl)); }

void gex_HSL_Destroy(gex_HSL_t* hsl) {
  or_die(__func__, [=] {
    if (!lock_in(hsl).try_lock()) throw_error(ErrorCode::kMisuse, "another thread holds the lock");
    lock_in(hsl).unlock();
  });
}

void gex_HSL_Lock(gex_HSL_t* hsl) {
  or_die(__func__, [=] { lock_in(hsl).lock(); });
  ++farside_gex_thread.restrictions;
}

int gex_HSL_Trylock(gex_HSL_t* hsl) {
  if (!value_or_die(__func__, [=] { return lock_in(hsl).try_lock(); })) return GASNET_ERR_NOT_READY;
  ++farside_gex_thread.restrictions;
  return GASNET_OK;
}

void gex_HSL_Unlock(gex_HSL_t* hsl) {
  or_die(__func__, [=] { lock_in(hsl).unlock(); });
  --farside_gex_thread.restrictions;
}
