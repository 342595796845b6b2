#include <optional>

#include "compat/gasnet/handlers.hpp"
#include "compat/gasnet/images.hpp"
#include "compat/gasnet/polling.hpp"
#include "compat/gasnet/teams.hpp"

namespace farside::gasnet {
namespace {

bool is_named(int flags) { return (flags & GASNET_BARRIERFLAG_ANONYMOUS) == 0; }
bool forces_mismatch(int flags) { return (flags & GASNET_BARRIERFLAG_MISMATCH) != 0; }
bool is_among_images(gasnet_team_handle_t team, int flags) {
  return (flags & GASNET_BARRIERFLAG_IMAGES) != 0 && several_images(team) != nullptr;
}

/// The calling image's, between its notify and its wait.
thread_local std::shared_ptr<Meeting> image_barrier;

Status notify_as_image(const Team& team, BarrierOptions options) {
  if (image_barrier) throw_error(ErrorCode::kMisuse, "this image's last barrier is not over");
  bool last = false;
  std::tie(image_barrier, last) = arrive({.barrier = options});
  if (!last) return {};
  for (const Contribution& other : image_barrier->contributions) {
    const auto& [id, mismatch, flush] = other.barrier;
    options.force_mismatch |= mismatch || (id && options.id && id != options.id);
    if (id) options.id = id;
  }
  const Status status = core::barrier_notify(team.key(), options);
  image_barrier->set_stage(Meeting::Stage::kNotified);
  return status;
}

/// Whichever image comes first makes the node's wait or try.
std::optional<BarrierResult> finish_as_image(const Team& team, bool waits) {
  using enum Meeting::Stage;
  if (!image_barrier) throw_error(ErrorCode::kMisuse, "called before this image's notify");
  Meeting& meeting = *image_barrier;
  do {
    if (waits) await_images([&] { return meeting.stage == kNotified || meeting.done(); });
    if (auto expected = kNotified; meeting.stage.compare_exchange_strong(expected, kInBarrier)) {
      const std::optional<BarrierResult> result = waits ? team.barrier_wait() : team.barrier_try();
      if (result) {
        meeting.result = *result;
        team_of(GASNET_TEAM_ALL).agreed_id = result->id;
      }
      meeting.set_stage(result ? kDone : kNotified);
    } else if (!waits) {
      attached_job().poll();
    }
  } while (waits && !meeting.done());
  if (!meeting.done()) return std::nullopt;
  return std::exchange(image_barrier, nullptr)->result;
}

Status notify(gasnet_team_handle_t handle, int id, int flags) {
  report_inlined_traffic();
  const Team& team = team_of(handle).team;
  const BarrierOptions options{
      .id = is_named(flags) ? std::optional<std::uint32_t>(id) : std::nullopt,
      .force_mismatch = forces_mismatch(flags),
      .flush = false};
  return is_among_images(handle, flags) ? notify_as_image(team, options)
                                        : core::barrier_notify(team.key(), options);
}

int finish(gasnet_team_handle_t handle, int id, int flags, bool waits) {
  auto& [team, agreed_id] = team_of(handle);
  std::optional<BarrierResult> result;
  if (is_among_images(handle, flags)) {
    result = finish_as_image(team, waits);
  } else if ((result = waits ? team.barrier_wait() : team.barrier_try())) {
    agreed_id = result->id;
  }
  if (!result) return GASNET_ERR_NOT_READY;
  // The specification does not promise it, but GASNet's barriers poll, and programs count on the
  // requests that came before a barrier having been handled after it.
  handle_arrivals();
  const bool differs =
      is_named(flags) && result->id && *result->id != static_cast<std::uint32_t>(id);
  return result->mismatch || differs || forces_mismatch(flags) ? GASNET_ERR_BARRIER_MISMATCH
                                                               : GASNET_OK;
}

int pass(gasnet_team_handle_t team, int id, int flags) {
  notify(team, id, flags).or_throw();
  return finish(team, id, flags, true);
}

int last_id(gasnet_team_handle_t team, int* id) {
  const std::optional<std::uint32_t>& agreed = team_of(team).agreed_id;
  if (agreed) *id = static_cast<int>(*agreed);
  return agreed ? 0 : 1;
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside::gasnet;

void gasnet_barrier_notify(int id, int flags) {
  or_die(__func__, [=] { return notify(GASNET_TEAM_ALL, id, flags); });
}

int gasnet_barrier_wait(int id, int flags) {
  return value_or_die(__func__, [=] { return finish(GASNET_TEAM_ALL, id, flags, true); });
}

int gasnet_barrier_try(int id, int flags) {
  return value_or_die(__func__, [=] { return finish(GASNET_TEAM_ALL, id, flags, false); });
}

int gasnet_barrier(int id, int flags) {
  return value_or_die(__func__, [=] { return pass(GASNET_TEAM_ALL, id, flags); });
}

int gasnet_barrier_result(int* id) {
  return value_or_die(__func__, [=] { return last_id(GASNET_TEAM_ALL, id); });
}

void gasnet_coll_barrier_notify(gasnet_team_handle_t team, int id, int flags) {
  or_die(__func__, [=] { return notify(team, id, flags); });
}

int gasnet_coll_barrier_wait(gasnet_team_handle_t team, int id, int flags) {
  return value_or_die(__func__, [=] { return finish(team, id, flags, true); });
}

int gasnet_coll_barrier_try(gasnet_team_handle_t team, int id, int flags) {
  return value_or_die(__func__, [=] { return finish(team, id, flags, false); });
}

int gasnet_coll_barrier(gasnet_team_handle_t team, int id, int flags) {
  return value_or_die(__func__, [=] { return pass(team, id, flags); });
}

int gasnet_coll_barrier_result(gasnet_team_handle_t team, int* id) {
  return value_or_die(__func__, [=] { return last_id(team, id); });
}
