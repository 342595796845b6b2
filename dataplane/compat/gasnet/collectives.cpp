// The calls of gasnet_coll.h that move data, and their handles.

#include <bit>
#include <mutex>

#include "compat/gasnet/events.hpp"
#include "compat/gasnet/node_collective.hpp"
#include "compat/gasnet/teams.hpp"

/// One image's part in a call that its node's other images have yet to make.
struct farside_gasnet_coll_handle {  // NOLINT: a C name
  std::shared_ptr<farside::gasnet::Meeting> meeting;

  friend bool test(gasnet_coll_handle_t& handle) {
    if (handle != nullptr && !handle->meeting->done()) return false;
    delete std::exchange(handle, nullptr);
    return true;
  }
};

namespace farside::gasnet {
namespace {

using enum CollectiveKind;

/// From the first `gasnet_coll_init` on.
std::atomic<const std::vector<gasnet_coll_fn_entry_t>*> reduction_functions = nullptr;

const std::vector<gasnet_coll_fn_entry_t>& registered_functions() {
  const auto* functions = reduction_functions.load();
  if (functions == nullptr) throw_error(ErrorCode::kMisuse, "called before gasnet_coll_init");
  return *functions;
}

Collective reduction(gasnet_image_t root, size_t block, size_t offset, size_t element_bytes,
                     size_t count, gasnet_coll_fn_handle_t function, int argument) {
  const auto& functions = registered_functions();
  if (static_cast<std::size_t>(function) >= functions.size() ||
      functions[function].fnptr == nullptr) {
    throw_error(ErrorCode::kOutOfRange, "gasnet_coll_init was given no function ", function);
  }
  if (block != 0 || offset != 0)
    throw_error(ErrorCode::kInvalidArgument, "src_blksz and src_offset must be 0");
  if (element_bytes == 0 || element_bytes > detail::kMaxReducedElementBytes) {
    throw_error(ErrorCode::kInvalidArgument, "an element has ", element_bytes,
                " bytes; it may have 1 to ", detail::kMaxReducedElementBytes);
  }
  return {kReduce,
          root,
          detail::saturated(count, element_bytes),
          {functions[function], element_bytes, argument}};
}

/// The calling image's buffer, from an argument that is one or a list.
struct OwnBuffer {
  std::size_t index;

  std::byte* operator()(void* address) const { return static_cast<std::byte*>(address); }
  std::byte* operator()(void* const* list) const { return static_cast<std::byte*>(list[index]); }
};

void check_flags(int flags) {
  for (const unsigned group :
       {GASNET_COLL_IN_NOSYNC | GASNET_COLL_IN_MYSYNC | GASNET_COLL_IN_ALLSYNC,
        GASNET_COLL_OUT_NOSYNC | GASNET_COLL_OUT_MYSYNC | GASNET_COLL_OUT_ALLSYNC,
        GASNET_COLL_SINGLE | GASNET_COLL_LOCAL}) {
    if (!std::has_single_bit(flags & group)) {
      throw_error(ErrorCode::kInvalidArgument,
                  "the flags need one GASNET_COLL_IN_, one GASNET_COLL_OUT_, and one of "
                  "GASNET_COLL_SINGLE and GASNET_COLL_LOCAL");
    }
  }
}

void run_with_barriers(const Team& team, const Images& images, const Collective& call,
                       std::span<const Contribution> parts, int flags) {
  const auto barrier_if = [&](int flag) {
    if ((flags & flag) == 0) return;
    team.barrier_notify({.flush = false});
    team.barrier_wait();
  };
  barrier_if(GASNET_COLL_IN_ALLSYNC);
  run_collective(team, images, call, parts);
  barrier_if(GASNET_COLL_OUT_ALLSYNC);
}

template <class Dst, class Src>
gasnet_coll_handle_t start_collective(gasnet_team_handle_t handle, const Collective& call, Dst dst,
                                      Src src, int flags) {
  const Team& team = team_of(handle).team;
  registered_functions();
  check_flags(flags);
  const Images one_each(team);
  const Images* several = several_images(handle);
  const Images& images = several != nullptr ? *several : one_each;
  if (call.bytes > SIZE_MAX / images.width() / images.width() / team.size())
    throw_error(ErrorCode::kTooLarge, "blocks of ", call.bytes,
                " bytes are more than memory holds");
  const OwnBuffer own{((flags & GASNET_COLL_SINGLE) != 0 ? images.own_first() : 0) +
                      (several != nullptr ? local_image() : 0)};
  const Contribution part{.signature = {static_cast<std::uint64_t>(call.kind), call.root,
                                        call.bytes, static_cast<std::uint64_t>(flags & 0xff)},
                          .dst = own(dst),
                          .src = own(src)};
  if (several == nullptr) {
    run_with_barriers(team, images, call, {&part, 1}, flags);
    return nullptr;
  }
  auto [meeting, last] = arrive(part);
  if (last) {
    run_with_barriers(team, images, call, meeting->contributions, flags);
    meeting->set_stage(Meeting::Stage::kDone);
  }
  // Meetings end in order, so the last handle of an aggregate stands for all.
  if (last || (flags & GASNET_COLL_AGGREGATE) != 0) return nullptr;
  return new farside_gasnet_coll_handle{std::move(meeting)};
}

void wait_for_all(std::span<gasnet_coll_handle_t> handles) {
  await_images([=] { return test_all(handles); });
}

}  // namespace
}  // namespace farside::gasnet

using namespace farside;
using namespace farside::gasnet;

void gasnet_coll_init(const gasnet_image_t images[], gasnet_image_t my_image,
                      const gasnet_coll_fn_entry_t fn_tbl[], size_t fn_count, int /*init_flags*/) {
  static std::once_flag first;
  or_die(__func__, [=] {
    attached_job();
    become_image(images, my_image);
    std::call_once(first,
                   [=] { reduction_functions = new std::vector(fn_tbl, fn_tbl + fn_count); });
  });
}

// Defines both forms of a collective. `call` is its `Collective`.
#define FARSIDE_GASNET_DEFINE_COLL(name, call, ...)                                               \
  gasnet_coll_handle_t gasnet_coll_##name##_nb(gasnet_team_handle_t team, __VA_ARGS__,            \
                                               int flags) {                                       \
    return value_or_die(__func__, [=] { return start_collective(team, call, dst, src, flags); }); \
  }                                                                                               \
  void gasnet_coll_##name(gasnet_team_handle_t team, __VA_ARGS__, int flags) {                    \
    or_die(__func__, [=] {                                                                        \
      gasnet_coll_handle_t handle =                                                               \
          start_collective(team, call, dst, src, flags & ~GASNET_COLL_AGGREGATE);                 \
      wait_for_all({&handle, 1});                                                                 \
    });                                                                                           \
  }

// With `M`, `Each` is a list of addresses.
#define FARSIDE_GASNET_DEFINE_COLLS(M, Each)                                                      \
  FARSIDE_GASNET_DEFINE_COLL(broadcast##M, (Collective{kBroadcast, root, nbytes}), Each dst,      \
                             gasnet_image_t root, void* src, size_t nbytes)                       \
  FARSIDE_GASNET_DEFINE_COLL(scatter##M, (Collective{kScatter, root, nbytes}), Each dst,          \
                             gasnet_image_t root, void* src, size_t nbytes)                       \
  FARSIDE_GASNET_DEFINE_COLL(gather##M, (Collective{kGather, root, nbytes}), gasnet_image_t root, \
                             void* dst, Each src, size_t nbytes)                                  \
  FARSIDE_GASNET_DEFINE_COLL(gather_all##M, (Collective{kGatherAll, 0, nbytes}), Each dst,        \
                             Each src, size_t nbytes)                                             \
  FARSIDE_GASNET_DEFINE_COLL(exchange##M, (Collective{kExchange, 0, nbytes}), Each dst, Each src, \
                             size_t nbytes)                                                       \
  FARSIDE_GASNET_DEFINE_COLL(                                                                     \
      reduce##M, reduction(root, src_blksz, src_offset, elem_size, elem_count, func, func_arg),   \
      gasnet_image_t root, void* dst, Each src, size_t src_blksz, size_t src_offset,              \
      size_t elem_size, size_t elem_count, gasnet_coll_fn_handle_t func, int func_arg)

FARSIDE_GASNET_DEFINE_COLLS(, void*)
FARSIDE_GASNET_DEFINE_COLLS(M, void* const*)

void gasnet_coll_wait_sync(gasnet_coll_handle_t handle) {
  or_die(__func__, [&] { wait_for_all({&handle, 1}); });
}

int gasnet_coll_try_sync(gasnet_coll_handle_t handle) {
  return readiness(__func__, [&] { return test(handle); });
}

void gasnet_coll_wait_sync_all(gasnet_coll_handle_t* handles, size_t count) {
  or_die(__func__, [=] { wait_for_all({handles, count}); });
}

int gasnet_coll_try_sync_all(gasnet_coll_handle_t* handles, size_t count) {
  return readiness(__func__, [=] { return test_all(std::span(handles, count)); });
}

void gasnet_coll_wait_sync_some(gasnet_coll_handle_t* handles, size_t count) {
  or_die(__func__, [=] {
    bool some = false;
    await_images([&] { return some = some || test_some(std::span(handles, count)); });
  });
}

int gasnet_coll_try_sync_some(gasnet_coll_handle_t* handles, size_t count) {
  return readiness(__func__, [=] { return test_some(std::span(handles, count)); });
}
