#include <optional>

#include "compat/gasnet/state.hpp"

namespace farside::gasnet {
namespace {

/// The client lets one thread at a time into a barrier call.
struct {
  int id = 0;
  int flags = 0;
  std::optional<std::uint32_t> agreed_id;
} last;

bool is_named(int flags) { return (flags & GASNET_BARRIERFLAG_ANONYMOUS) == 0; }

Status notify(int id, int flags) {
  const Status status =
      core::barrier_notify(attached_job().key(),
                           {.id = is_named(flags) ? std::optional<std::uint32_t>(id) : std::nullopt,
                            .force_mismatch = (flags & GASNET_BARRIERFLAG_MISMATCH) != 0,
                            .flush = false});
  if (status.ok()) last = {id, flags, last.agreed_id};
  return status;
}

/// The specification does not promise it, but GASNet's barriers poll, and programs count on the
/// requests that came before a barrier having been handled after it. The bound is more than the
/// queues hold, and stops a node that has gone on ahead from keeping this one here.
void handle_arrivals() {
  constexpr int kMaxPolls = 64;
  for (int polls = 0; polls < kMaxPolls && state.job->poll();) ++polls;
}

int conclude(const BarrierResult& result, int id, int flags) {
  handle_arrivals();
  last.agreed_id = result.id;
  const bool differs = flags != last.flags || (is_named(flags) && id != last.id);
  return result.mismatch || differs ? GASNET_ERR_BARRIER_MISMATCH : GASNET_OK;
}

int wait(int id, int flags) {
  BarrierResult result;
  core::barrier_wait(attached_job().key(), result).or_throw();
  return conclude(result, id, flags);
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside::gasnet;

void gasnet_barrier_notify(int id, int flags) {
  or_die(__func__, [=] { return notify(id, flags); });
}

int gasnet_barrier_wait(int id, int flags) {
  return value_or_die(__func__, [=] { return wait(id, flags); });
}

int gasnet_barrier_try(int id, int flags) {
  return value_or_die(__func__, [=] {
    std::optional<farside::BarrierResult> result;
    farside::core::barrier_try(attached_job().key(), result).or_throw();
    return result ? conclude(*result, id, flags) : GASNET_ERR_NOT_READY;
  });
}

int gasnet_barrier(int id, int flags) {
  return value_or_die(__func__, [=] {
    notify(id, flags).or_throw();
    return wait(id, flags);
  });
}

int gasnet_barrier_result(int* id) {
  if (!last.agreed_id) return 1;
  *id = static_cast<int>(*last.agreed_id);
  return 0;
}
