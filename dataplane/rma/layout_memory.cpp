#include "rma/layout_memory.hpp"

#include "rma/operations.hpp"
#include "rma/staged_transfer.hpp"

namespace farside {
namespace {

using detail::Verb;

telemetry::Operation operation_of(Verb verb) {
  return verb == Verb::kPut   ? telemetry::Operation::kPut
         : verb == Verb::kGet ? telemetry::Operation::kGet
                              : telemetry::Operation::kAccumulate;
}

inline void check_buffers(const detail::Transfer& transfer, std::uint64_t local_bytes) {
  const Verb verb = transfer.action.verb;
  const std::uint64_t room = std::min(reads_source(verb) ? transfer.source.size() : UINT64_MAX,
                                      has_result(verb) ? transfer.result.size() : UINT64_MAX);
  if (local_bytes > room) [[unlikely]] {
    const std::uint64_t unit = transfer.action.element_bytes;
    fail(ErrorCode::kOutOfRange, LayoutMemory::name_of(verb), " needs a buffer of ",
         local_bytes / unit, " elements, and is given one of ", room / unit);
  }
  const std::less<> before;
  if (verb == Verb::kGetAccumulate &&
      before(transfer.source.data(), transfer.result.data() + local_bytes) &&
      before(transfer.result.data(), transfer.source.data() + local_bytes)) [[unlikely]] {
    fail(ErrorCode::kInvalidArgument, "get_accumulate is given buffers that overlap");
  }
}

}  // namespace

void LayoutMemory::check_local(const detail::Transfer& transfer, std::uint64_t local_bytes) {
  check_buffers(transfer, local_bytes);
  if (accumulates(transfer.action.verb)) kernel_of(transfer.action);
}

void LayoutMemory::fail_overflow(Verb verb) {
  fail(ErrorCode::kOutOfRange, name_of(verb),
       " has counts, strides or offsets that overflow 64 bits");
}

RemoteMemory::Issued LayoutMemory::start(const detail::Place& place,
                                         const detail::Transfer& transfer, const Layout& layout,
                                         bool confirmed) {
  const detail::Action& action = transfer.action;
  const std::optional<Stretch> only = as_one_stretch(layout, place.offset, action.element_bytes);
  if (!only) return start_walk(place, transfer, layout, confirmed);
  const Block& block = only->remote;
  const std::uint64_t local_bytes = (block.rows - 1) * only->local_stride + block.row_bytes;
  check_buffers(transfer, local_bytes);
  const std::uint64_t reach = (block.rows - 1) * block.stride + block.row_bytes;
  if (const detail::Window* window = detail::reach(place, reach)) {
    if (overlaps_target(transfer, local_bytes, window->base + place.offset, reach)) [[unlikely]] {
      return start_walk(place, transfer, layout, confirmed);
    }
    Applier(action, *window, engine_.agent())
        .apply(block, transfer.source.data(), transfer.result.data(), only->local_stride);
    engine_.count(telemetry::Route::kSharedMemory, operation_of(action.verb), block.bytes());
    return {};
  }
  if (action.verb != Verb::kAccumulate || confirmed || block.rows != 1 ||
      reach > ShortAccumulate::kMaxBytes ||
      segments_.locate(place, reach, "accumulate") != nullptr) {
    return start_walk(place, transfer, layout, confirmed);
  }
  return start_short_accumulate(place, action, transfer.source.first(reach));
}

RemoteMemory::Issued LayoutMemory::start_short_accumulate(const detail::Place& place,
                                                          const detail::Action& action,
                                                          Bytes source) {
  kernel_of(action);
  engine_.count_remote(telemetry::Operation::kAccumulate, place.rank, source.size());
  return {
      memory_.submit(place.rank, ShortAccumulate{{place.segment, action}, place.offset, source})};
}

void LayoutMemory::apply_staged(const detail::Window& window, const detail::Transfer& transfer,
                                Cursor& cursor) {
  StagedTransfer staged(transfer, cursor);
  const auto [action, source, result] = staged.dense();
  Applier applier(action, window, engine_.agent());
  for (std::uint64_t at = 0; !cursor.done();) {
    const Block block = cursor.next().remote;
    applier.apply(block, source.empty() ? nullptr : &source[at],
                  result.empty() ? nullptr : &result[at], block.row_bytes);
    at += block.bytes();
  }
  applier.unlock();
  staged.deliver();
}

RemoteMemory::Issued LayoutMemory::start_walk(const detail::Place& place,
                                              const detail::Transfer& transfer,
                                              const Layout& layout, bool confirmed) {
  const detail::Action& action = transfer.action;
  const char* name = name_of(action.verb);
  Cursor cursor(layout, place.offset, action.element_bytes);
  const auto& [remote_bytes, local_bytes, moved_bytes] = cursor.reach();
  if (cursor.reach().overflows()) [[unlikely]]
    fail_overflow(action.verb);
  check_buffers(transfer, local_bytes);
  const detail::Window* window = detail::reach(place, remote_bytes);
  std::byte* address =
      window != nullptr ? window->base + place.offset : segments_.locate(place, remote_bytes, name);
  if (address == nullptr) return start_remote(place, transfer, cursor, confirmed);

  if (window == nullptr) window = &segments_.window_at(place);
  if (moved_bytes != 0 && overlaps_target(transfer, local_bytes, address, remote_bytes))
      [[unlikely]] {
    apply_staged(*window, transfer, cursor);
  }
  Applier applier(action, *window, engine_.agent());
  const std::byte* source = transfer.source.data();
  std::byte* result = transfer.result.data();
  while (!cursor.done()) {
    const auto [block, at, stride] = cursor.next();
    applier.apply(block, source == nullptr ? nullptr : source + at,
                  result == nullptr ? nullptr : result + at, stride);
  }
  engine_.count_local(operation_of(action.verb), place.rank, moved_bytes);
  return {};
}

RemoteMemory::Issued LayoutMemory::start_remote(const detail::Place& place,
                                                const detail::Transfer& transfer, Cursor& cursor,
                                                bool confirmed) {
  const Verb verb = transfer.action.verb;
  if (accumulates(verb)) kernel_of(transfer.action);
  if (cursor.done()) return {};
  if (cursor.contiguous() && !accumulates(verb)) {
    const auto [block, at, stride] = cursor.next();
    const detail::Place start{place.segment, block.offset, place.rank};
    return verb == Verb::kPut
               ? memory_.start_put(start, transfer.source.subspan(at, block.row_bytes), confirmed)
               : memory_.start_get(start, transfer.result.subspan(at, block.row_bytes));
  }
  engine_.count_remote(operation_of(verb), place.rank, cursor.reach().moved_bytes);
  return {memory_.submit(place.rank, BlocksOperation{{place.segment, transfer.action},
                                                     cursor,
                                                     transfer.source.data(),
                                                     transfer.result.data(),
                                                     confirmed}),
          has_result(verb)};
}

}  // namespace farside
