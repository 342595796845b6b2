// The library's side of segment.hpp, registering.hpp, core/memory.hpp and request.hpp.

#include "api/entry.hpp"
#include "base/element_name.hpp"
#include "coll/data_call.hpp"

namespace farside {
namespace {

// These take the operations that `RegisteredAccess` serves.

[[gnu::noinline]] core::Started transfer_by_messages(detail::Place place,
                                                     const detail::Transfer& transfer,
                                                     const Layout& layout) {
  return attempt_start([&] {
    enter(LayoutMemory::name_of(transfer.action.verb)).registered.transfer(place, transfer, layout);
    return Request();
  });
}

bool goes_by_messages(const detail::Place& place) {
  return is_registered(place.segment) && current_runtime != nullptr &&
         current_runtime->registered.serves(place);
}

}  // namespace

detail::Place detail::register_memory(std::span<std::byte> memory) {
  return enter("register_memory").segments.register_memory(memory);
}

void detail::deregister_memory(const Place& place) {
  enter("deregister_memory").segments.deregister_memory(place);
}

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

std::shared_ptr<const void> core::keep_mapped(std::uint64_t segment) {
  runtime_for("a segment's use");
  return SegmentTable::find(segment, "a query").mapping;
}

SegmentPart detail::segment_part(std::uint64_t segment, int job_rank) {
  return runtime_for("a segment's use").segments.part(segment, job_rank);
}

std::uint64_t detail::part_bytes(std::uint64_t segment, int job_rank) {
  const SegmentTable& segments = runtime_for("a segment's use").segments;
  const SegmentRecord& record = SegmentTable::find(segment, "a query");
  return segments.size_for(record, segments.member_of(record, job_rank, "a query"));
}

void detail::check_part(std::uint64_t segment, int job_rank) {
  runtime_for("a segment's use")
      .segments.locate({.segment = segment, .rank = job_rank}, 0, "a query");
}

void detail::all_parts(std::uint64_t segment, std::span<SegmentPart> parts) {
  Runtime& runtime = enter("a segment's use");
  const SegmentRecord& record = SegmentTable::find(segment, "a query");
  const Membership& members = record.team->members();
  std::vector<SegmentRecord::Part> all = record.parts;
  if (all.empty()) {
    const SegmentRecord::Part own{record.own.size(),
                                  reinterpret_cast<std::uintptr_t>(record.own.data())};
    all.resize(members.size());
    DataCall(*record.team, runtime.teams.matcher(), {.call = Collective::kAllocate})
        .gather(bytes_of(own), reinterpret_cast<std::byte*>(all.data()), CallSignature::kNoRoot);
  }
  for (int member = 0; member < members.size(); ++member) {
    const Window* window = find_window(segment, members.job_rank(member));
    parts[member] = {.bytes = all[member].bytes,
                     .address = all[member].address,
                     .direct = window != nullptr ? window->base : nullptr};
  }
}

core::Started core::put_slowly(std::uint64_t segment, int rank, std::uint64_t offset,
                               const void* from, std::uint64_t bytes, Completion completion) {
  if (goes_by_messages({segment, offset, rank})) [[unlikely]] {
    return transfer_by_messages({segment, offset, rank},
                                detail::put_of(Bytes(static_cast<const std::byte*>(from), bytes)),
                                detail::contiguous(bytes));
  }
  return attempt_start([&] {
    return enter_to_access("put").memory.put(
        {segment, offset, rank}, {static_cast<const std::byte*>(from), bytes}, completion);
  });
}

core::Started core::get_slowly(std::uint64_t segment, int rank, std::uint64_t offset, void* to,
                               std::uint64_t bytes, Completion completion) {
  if (goes_by_messages({segment, offset, rank})) [[unlikely]] {
    return transfer_by_messages({segment, offset, rank},
                                detail::get_of(std::span(static_cast<std::byte*>(to), bytes)),
                                detail::contiguous(bytes));
  }
  return attempt_start([&] {
    return enter_to_access("get").memory.get({segment, offset, rank},
                                             {static_cast<std::byte*>(to), bytes}, completion);
  });
}

core::Started core::transfer(const Place& place, const Transfer& transfer, const Layout& layout,
                             Completion completion) {
  if (goes_by_messages(place)) [[unlikely]]
    return transfer_by_messages(place, transfer, layout);
  return attempt_start([&] {
    Runtime& runtime = enter_to_access(LayoutMemory::name_of(transfer.action.verb));
    return runtime.memory.conclude(
        runtime.layouts.start(place, transfer, layout, completion == Completion::kRequest),
        completion);
  });
}

void core::copy_rows(void* to, std::uint64_t to_stride, const void* from, std::uint64_t from_stride,
                     std::uint64_t row_bytes, std::uint64_t rows) noexcept {
  farside::copy_rows({static_cast<std::byte*>(to), to_stride, static_cast<const std::byte*>(from),
                      from_stride, row_bytes, rows});
}

core::Started core::atomic_slowly(std::uint64_t segment, int rank, std::uint64_t offset,
                                  AtomicCall call, void* earlier, Completion completion) {
  return attempt_start([&] {
    RemoteMemory& memory = enter_to_access("atomic").memory;
    if (goes_by_messages({segment, offset, rank})) [[unlikely]] {
      enter("atomic").registered.atomic({segment, offset, rank}, call, earlier);
      return Request();
    }
    return memory.conclude(memory.start_atomic({segment, offset, rank}, call, earlier),
                           earlier == nullptr ? Completion::kImplicit : completion);
  });
}

core::Status core::put_signal(Place to, const void* from, std::uint64_t bytes, Place signal,
                              AtomicCall call) {
  return attempt([&] {
    RemoteMemory& memory = enter_to_access("put_signal").memory;
    if (to.rank != signal.rank || (!goes_by_messages(to) && !goes_by_messages(signal))) {
      return memory.put_signal(to, {static_cast<const std::byte*>(from), bytes}, signal, call);
    }
    put(to, from, bytes, Completion::kBlocking).status.or_throw();
    atomic_slowly(signal.segment, signal.rank, signal.offset, call, nullptr, Completion::kImplicit)
        .status.or_throw();
  });
}

core::Status core::has_room(int rank, bool& room) {
  return attempt([&] { room = enter("an operation").memory.has_room(rank); });
}

core::Started core::start_flush(int rank) {
  std::atomic_thread_fence(std::memory_order_release);
  return attempt_start([&] { return enter_to_access("flush").memory.flush_async(rank); });
}

core::Status core::flush_slowly(int rank) {
  return attempt([&] { enter_to_access("flush").memory.flush(rank); });
}

core::Status core::flush_all_slowly() {
  return attempt([] { enter_to_access("flush").memory.flush_and_report_losses(); });
}

core::Status core::test_slowly(Request request, Stage stage, bool& reached, Polling polling) {
  return attempt([&] {
    Runtime& runtime = enter("Request::test");
    reached =
        request.rank_ == Request::kCollective
            ? runtime.async_collectives.test(request.number_, polling)
            : runtime.memory.test(request.rank_, request.number_, request.kind_, stage, polling);
  });
}

core::Status core::wait_slowly(Request request, Stage stage) {
  return attempt([&] {
    Runtime& runtime = request.rank_ == Request::kCollective ? enter("Request::wait")
                                                             : enter_to_access("Request::wait");
    request.rank_ == Request::kCollective
        ? runtime.async_collectives.wait(request.number_)
        : runtime.memory.wait(request.rank_, request.number_, request.kind_, stage);
  });
}

void detail::wake(std::atomic<std::uint32_t>& doorbell) noexcept { Doorbell::wake(doorbell); }

}  // namespace farside
