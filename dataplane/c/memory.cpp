// farside.h: segments, mutexes, counters and arrays.

#include <cstring>
#include <memory>

#include "c/arguments.hpp"

using namespace farside;
using namespace farside::c;

namespace {

using core::Verb;

/// In the handles of mutexes and counters, so that neither is taken for a segment of data. No key
/// has these bits.
constexpr uint64_t kMutexesMark = uint64_t{1} << 61;
constexpr uint64_t kCounterMark = uint64_t{1} << 60;

uint64_t key_in(farside_segment handle, uint64_t mark, const char* maker) {
  if ((handle & mark) == 0) fail(ErrorCode::kInvalidArgument, "the handle is not from ", maker);
  return handle & ~mark;
}

Mutex mutex_of(farside_segment mutexes, int32_t rank, uint64_t index) {
  return Mutexes(key_in(mutexes, kMutexesMark, "farside_allocate_mutexes")).at(rank, index);
}

core::Place place_of(farside_segment segment, int32_t rank, uint64_t offset) {
  return Segment<std::byte>(segment).at(rank, offset).place();
}

core::Action copying(Verb verb, core::Element element) {
  return {.verb = verb, .element_bytes = element.bytes};
}

core::Action combining(core::Element element, farside_operation operation, const void* scale,
                       bool fetches) {
  const Combine combine = operation == FARSIDE_SUM   ? Combine::kSum
                          : operation == FARSIDE_MIN ? Combine::kMin
                          : operation == FARSIDE_MAX ? Combine::kMax
                                                     : Combine::kReplace;
  if (combine == Combine::kReplace) {
    one_of<int>(operation, FARSIDE_REPLACE, FARSIDE_REPLACE, "operation");
  }
  return core::accumulation(fetches ? Verb::kGetAccumulate : Verb::kAccumulate, element, combine,
                            scale);
}

/// C does not say how long a buffer is, so it is taken to have the `elements` that are needed.
core::Transfer transfer_of(const core::Action& action, const void* from, void* to,
                           uint64_t elements) {
  const uint64_t bytes = detail::saturated(elements, action.element_bytes);
  const bool has_result = action.verb == Verb::kGet || action.verb == Verb::kGetAccumulate;
  return {action, source(from, action.verb == Verb::kGet ? 0 : bytes),
          destination(to, has_result ? bytes : 0)};
}

core::Status transfer_strided(const core::Place& place, const core::Action& action,
                              const void* from, void* to, const farside_dimension* given,
                              int32_t count, farside_request* request) {
  one_of<int>(count, 0, kMaxDimensions, "dimension_count");
  std::array<Dimension, kMaxDimensions> dimensions{};
  std::size_t used = 0;
  uint64_t spanned = 1;
  bool empty = false;
  for (const farside_dimension& each : span_of(given, count, "dimensions")) {
    dimensions[used++] = {each.count, each.remote_stride, each.local_stride};
    empty |= each.count == 0;
    spanned = detail::saturated(each.count - 1, each.local_stride, spanned);
  }
  return hand_over(
      core::transfer(place, transfer_of(action, from, to, empty ? 0 : spanned),
                     Strided(std::span(dimensions).first(used)), completion_for(request)),
      request);
}

core::Status atomic(const core::Place& word, farside_type type, core::AtomicOp op,
                    const void* operand, const void* expected, void* earlier) {
  const core::Element element = element_of(type);
  core::AtomicCall call{.op = core::atomic_op_for(element, op),
                        .width = static_cast<std::uint8_t>(element.bytes)};
  if (op != core::AtomicOp::kLoad) {
    std::memcpy(&call.operand, &required(static_cast<const char*>(operand), "operand"), call.width);
  }
  if (op == core::AtomicOp::kCompareSwap) {
    std::memcpy(&call.expected, &required(static_cast<const char*>(expected), "expected"),
                call.width);
  }
  return core::atomic_slowly(word.segment, word.rank, word.offset, call, earlier,
                             core::Completion::kBlocking)
      .status;
}

void transfer_patch(const farside_array& array, const int64_t* lower, const int64_t* upper,
                    const core::Action& action, const void* from, void* to) {
  const std::size_t dimensions = detail::distribution_of(array.handle).shape().size();
  const Patch patch{Index(span_of(lower, dimensions, "lower")),
                    Index(span_of(upper, dimensions, "upper"))};
  detail::transfer_patch(array.handle, patch, transfer_of(action, from, to, patch.size()), {});
}

void expose(const char* name, farside_segment segment, const Distribution* distribution,
            core::Element element, int32_t writable, const char* descr) {
  detail::expose(&required(name, "name"), segment, distribution, element,
                 writable != 0 ? GuestAccess::kReadWrite : GuestAccess::kReadOnly,
                 descr == nullptr ? "" : descr);
}

TaskCounter counter_of(farside_segment counter) {
  return TaskCounter(
      Segment<std::int64_t>(key_in(counter, kCounterMark, "farside_allocate_counter")).at(0));
}

}  // namespace

farside_status farside_allocate(farside_team team, uint64_t count, farside_type type,
                                farside_segment* segment) {
  return status_of([&] {
    farside_segment& made = required(segment, "segment");
    const core::Element element = element_of(type);
    made = detail::allocate(team, detail::saturated(count, element.bytes), element);
  });
}

farside_status farside_free(farside_segment segment) {
  return status_of([&] { detail::free_segment(segment & ~(kMutexesMark | kCounterMark)); });
}

farside_status farside_local(farside_segment segment, void** address, uint64_t* bytes) {
  return status_of([&] {
    const std::span<std::byte> own = Segment<std::byte>(segment).local();
    required(address, "address") = own.data();
    if (bytes != nullptr) *bytes = own.size();
  });
}

farside_status farside_part(farside_segment segment, int32_t rank, void** address,
                            uint64_t* bytes) {
  return status_of([&] {
    const Segment<std::byte> whole(segment);
    std::byte* const direct = whole.direct(rank).data();
    if (bytes != nullptr) *bytes = whole.size(rank);
    if (address != nullptr) *address = direct;
  });
}

farside_status farside_put(farside_segment segment, int32_t rank, uint64_t offset, const void* from,
                           uint64_t bytes, farside_request* request) {
  return status_of([&] {
    return hand_over(core::put(place_of(segment, rank, offset), source(from, bytes).data(), bytes,
                               completion_for(request)),
                     request);
  });
}

farside_status farside_get(farside_segment segment, int32_t rank, uint64_t offset, void* to,
                           uint64_t bytes, farside_request* request) {
  return status_of([&] {
    return hand_over(core::get(place_of(segment, rank, offset), destination(to, bytes).data(),
                               bytes, completion_for(request)),
                     request);
  });
}

farside_status farside_flush(int32_t job_rank) {
  return status_of([&] { return job_rank == FARSIDE_ANY ? core::flush() : core::flush(job_rank); });
}

farside_status farside_put_strided(farside_segment segment, int32_t rank, uint64_t offset,
                                   const void* from, farside_type type,
                                   const farside_dimension* dimensions, int32_t dimension_count,
                                   farside_request* request) {
  return status_of([&] {
    return transfer_strided(place_of(segment, rank, offset), copying(Verb::kPut, element_of(type)),
                            from, nullptr, dimensions, dimension_count, request);
  });
}

farside_status farside_get_strided(farside_segment segment, int32_t rank, uint64_t offset, void* to,
                                   farside_type type, const farside_dimension* dimensions,
                                   int32_t dimension_count, farside_request* request) {
  return status_of([&] {
    return transfer_strided(place_of(segment, rank, offset), copying(Verb::kGet, element_of(type)),
                            nullptr, to, dimensions, dimension_count, request);
  });
}

farside_status farside_accumulate(farside_segment segment, int32_t rank, uint64_t offset,
                                  const void* from, uint64_t count, farside_type type,
                                  farside_operation operation, const void* scale, void* earlier,
                                  farside_request* request) {
  const farside_dimension all{count, 1, 1};
  return farside_accumulate_strided(segment, rank, offset, from, type, &all, 1, operation, scale,
                                    earlier, request);
}

farside_status farside_accumulate_strided(farside_segment segment, int32_t rank, uint64_t offset,
                                          const void* from, farside_type type,
                                          const farside_dimension* dimensions,
                                          int32_t dimension_count, farside_operation operation,
                                          const void* scale, void* earlier,
                                          farside_request* request) {
  return status_of([&] {
    return transfer_strided(place_of(segment, rank, offset),
                            combining(element_of(type), operation, scale, earlier != nullptr), from,
                            earlier, dimensions, dimension_count, request);
  });
}

farside_status farside_atomic(farside_segment segment, int32_t rank, uint64_t offset,
                              farside_type type, farside_operation operation, const void* operand,
                              void* earlier) {
  using enum core::AtomicOp;
  static constexpr std::array kOps{kAdd, kMultiply, kSignedMin, kSignedMax, kAnd,
                                   kOr,  kXor,      kSwap,      kLoad};
  return status_of([&] {
    const int number = one_of<int>(operation, FARSIDE_SUM, FARSIDE_LOAD, "operation");
    return atomic(place_of(segment, rank, offset), type, kOps[number - FARSIDE_SUM], operand,
                  nullptr, earlier);
  });
}

farside_status farside_compare_swap(farside_segment segment, int32_t rank, uint64_t offset,
                                    farside_type type, const void* expected, const void* desired,
                                    void* earlier) {
  return status_of([&] {
    return atomic(place_of(segment, rank, offset), type, core::AtomicOp::kCompareSwap, desired,
                  expected, earlier);
  });
}

farside_status farside_put_signal(farside_segment segment, int32_t rank, uint64_t offset,
                                  const void* from, uint64_t bytes, farside_segment signal_segment,
                                  uint64_t signal_offset, farside_operation operation,
                                  int64_t value) {
  return status_of([&] {
    if (operation != FARSIDE_SUM)
      one_of<int>(operation, FARSIDE_REPLACE, FARSIDE_REPLACE, "operation");
    const core::Place to = place_of(segment, rank, offset);
    return core::put_signal(
        to, source(from, bytes).data(), bytes, {signal_segment, signal_offset, to.rank},
        {.operand = static_cast<uint64_t>(value),
         .op = operation == FARSIDE_SUM ? core::AtomicOp::kAdd : core::AtomicOp::kSwap,
         .width = sizeof value});
  });
}

farside_status farside_wait_until(farside_segment segment, uint64_t offset, int32_t compare,
                                  int64_t value) {
  return status_of([&] {
    const Job job = core::joined_job();
    job.wait_until(GlobalPtr<int64_t>({segment, offset, job.rank()}),
                   one_of<Compare>(compare, FARSIDE_EQUAL, FARSIDE_GREATER_EQUAL, "compare"),
                   value);
  });
}

farside_status farside_allocate_mutexes(farside_team team, uint64_t count,
                                        farside_segment* mutexes) {
  return status_of([&] {
    farside_segment& made = required(mutexes, "mutexes");
    made = team_of(team).allocate_mutexes(count).key() | kMutexesMark;
  });
}

farside_status farside_lock(farside_segment mutexes, int32_t rank, uint64_t index) {
  return status_of([&] { mutex_of(mutexes, rank, index).lock(); });
}

farside_status farside_try_lock(farside_segment mutexes, int32_t rank, uint64_t index,
                                int32_t* locked) {
  return status_of([&] {
    int32_t& answer = required(locked, "locked");
    answer = mutex_of(mutexes, rank, index).try_lock() ? 1 : 0;
  });
}

farside_status farside_unlock(farside_segment mutexes, int32_t rank, uint64_t index) {
  return status_of([&] { mutex_of(mutexes, rank, index).unlock(); });
}

farside_status farside_allocate_counter(farside_team team, farside_segment* counter) {
  return status_of([&] {
    farside_segment& made = required(counter, "counter");
    made = team_of(team).allocate_counter().key() | kCounterMark;
  });
}

farside_status farside_next_task(farside_segment counter, int32_t count, int64_t* first) {
  return status_of([&] {
    int64_t& taken = required(first, "first");
    return core::atomic<core::AtomicOp::kAdd>(place_of(counter_of(counter).key(), 0, 0),
                                              one_of<int64_t>(count, 0, INT32_MAX, "count"),
                                              int64_t{0}, &taken, core::Completion::kBlocking)
        .status;
  });
}

farside_status farside_reset_counter(farside_segment counter) {
  return status_of([&] { counter_of(counter).reset(); });
}

farside_status farside_allocate_array(farside_team team, const int64_t* shape, int32_t dimensions,
                                      farside_type type, int32_t blocks, farside_array** array) {
  return status_of([&] {
    farside_array*& handle = required(array, "array");
    auto made = std::make_unique<farside_array>();
    made->element = element_of(type);
    made->handle =
        detail::allocate_array(team, Index(span_of(shape, dimensions, "shape")),
                               {.blocks = one_of<Blocks>(blocks, FARSIDE_BLOCKS_AUTOMATIC,
                                                         FARSIDE_BLOCKS_COLUMNS, "blocks")},
                               made->element);
    handle = made.release();
  });
}

farside_status farside_free_array(farside_array* array) {
  return status_of([&] {
    const std::uint64_t key = required(array, "array").handle.key;
    if (core::attempt([&] { detail::distribution_of(array->handle); }).ok())
      detail::free_segment(key);
    delete array;
  });
}

farside_status farside_array_segment(const farside_array* array, farside_segment* segment) {
  return status_of([&] { required(segment, "segment") = required(array, "array").handle.key; });
}

farside_status farside_array_block(const farside_array* array, int32_t rank, int64_t* lower,
                                   int64_t* upper) {
  return status_of([&] {
    const Patch block = detail::distribution_of(required(array, "array").handle).block_of(rank);
    for (std::size_t at = 0; at < block.lower.size(); ++at) {
      (&required(lower, "lower"))[at] = block.lower[at];
      (&required(upper, "upper"))[at] = block.upper[at];
    }
  });
}

farside_status farside_array_put(const farside_array* array, const int64_t* lower,
                                 const int64_t* upper, const void* from) {
  return status_of([&] {
    const farside_array& given = required(array, "array");
    transfer_patch(given, lower, upper, copying(Verb::kPut, given.element), from, nullptr);
  });
}

farside_status farside_array_get(const farside_array* array, const int64_t* lower,
                                 const int64_t* upper, void* to) {
  return status_of([&] {
    const farside_array& given = required(array, "array");
    transfer_patch(given, lower, upper, copying(Verb::kGet, given.element), nullptr, to);
  });
}

farside_status farside_array_accumulate(const farside_array* array, const int64_t* lower,
                                        const int64_t* upper, const void* from,
                                        farside_operation operation, const void* scale) {
  return status_of([&] {
    const farside_array& given = required(array, "array");
    transfer_patch(given, lower, upper, combining(given.element, operation, scale, false), from,
                   nullptr);
  });
}

farside_status farside_expose_array(const char* name, const farside_array* array, int32_t writable,
                                    const char* descr) {
  return status_of([&] {
    const farside_array& given = required(array, "array");
    expose(name, given.handle.key, &detail::distribution_of(given.handle), given.element, writable,
           descr);
  });
}

farside_status farside_expose_segment(const char* name, farside_segment segment, farside_type type,
                                      int32_t writable, const char* descr) {
  return status_of([&] { expose(name, segment, nullptr, element_of(type), writable, descr); });
}

farside_status farside_withdraw(const char* name) {
  return status_of([&] { core::joined_job().withdraw(&required(name, "name")); });
}
