// The library's side of segment.hpp, core/memory.hpp and request.hpp.

#include "api/entry.hpp"
#include "memory/element_name.hpp"

namespace farside {

std::uint64_t detail::allocate(std::uint64_t team, std::uint64_t bytes, Element element) {
  const std::string type = element_name(element);
  return enter("allocate")
      .allocate(
          team, bytes,
          {digest(type), concat("allocate with elements of ", type, " here, and of another type")});
}

std::uint64_t Job::local_segment_limit() const {
  return runtime_for("local_segment_limit").allocator.local_limit();
}

std::uint64_t Job::local_pinned_limit() const {
  return runtime_for("local_pinned_limit").allocator.local_pinned_limit();
}

std::string_view Job::transport_to(int rank) const {
  const ProgressEngine& engine = runtime_for("transport_to").engine;
  engine.placement().check_rank(rank, "transport_to");
  const bool near = engine.placement().local_index(rank) >= 0;
  return telemetry::kRouteNames.at(
      static_cast<std::size_t>(near ? telemetry::Route::kSharedMemory : engine.route_to(rank)));
}

SegmentPart detail::segment_part(std::uint64_t segment, int job_rank) {
  return runtime_for("a segment's use").segments.part(segment, job_rank);
}

core::Started core::put_slowly(std::uint64_t segment, int rank, std::uint64_t offset,
                               const void* from, std::uint64_t bytes, Completion completion) {
  return attempt_start([&] {
    return enter("put").memory.put({segment, offset, rank},
                                   {static_cast<const std::byte*>(from), bytes}, completion);
  });
}

core::Started core::get_slowly(std::uint64_t segment, int rank, std::uint64_t offset, void* to,
                               std::uint64_t bytes, Completion completion) {
  return attempt_start([&] {
    return enter("get").memory.get({segment, offset, rank}, {static_cast<std::byte*>(to), bytes},
                                   completion);
  });
}

core::Started core::transfer(const Place& place, const Transfer& transfer, const Layout& layout,
                             Completion completion) {
  return attempt_start([&] {
    Runtime& runtime = enter(LayoutMemory::name_of(transfer.action.verb));
    return runtime.memory.conclude(
        runtime.layouts.start(place, transfer, layout, completion == Completion::kRequest),
        completion);
  });
}

core::Started core::atomic_slowly(std::uint64_t segment, int rank, std::uint64_t offset,
                                  AtomicCall call, void* earlier, Completion completion) {
  return attempt_start([&] {
    RemoteMemory& memory = enter("atomic").memory;
    return memory.conclude(memory.start_atomic({segment, offset, rank}, call, earlier),
                           earlier == nullptr ? Completion::kImplicit : completion);
  });
}

core::Status core::put_signal(Place to, const void* from, std::uint64_t bytes, Place signal,
                              AtomicCall call) {
  return attempt([&] {
    enter("put_signal")
        .memory.put_signal(to, {static_cast<const std::byte*>(from), bytes}, signal, call);
  });
}

core::Status core::flush_slowly(int rank) {
  return attempt([&] { enter("flush").memory.flush(rank); });
}

core::Status core::flush_all_slowly() {
  return attempt([] { enter("flush").memory.flush(); });
}

core::Status core::test_slowly(Request request, Stage stage, bool& reached) {
  return attempt([&] {
    Runtime& runtime = enter("Request::test");
    const bool at_target = stage == Stage::kComplete || request.borrows_to_the_end_;
    reached = request.rank_ == Request::kCollective
                  ? runtime.async_collectives.test(request.number_)
                  : runtime.memory.test(request.rank_, request.number_, at_target);
  });
}

core::Status core::wait_slowly(Request request, Stage stage) {
  return attempt([&] {
    Runtime& runtime = enter("Request::wait");
    const bool at_target = stage == Stage::kComplete || request.borrows_to_the_end_;
    request.rank_ == Request::kCollective
        ? runtime.async_collectives.wait(request.number_)
        : runtime.memory.wait(request.rank_, request.number_, at_target);
  });
}

void detail::wake(std::atomic<std::uint32_t>& doorbell) noexcept { Doorbell::wake(doorbell); }

}  // namespace farside
