// The library's side of array.hpp, mutex.hpp and task_counter.hpp.

#include "api/entry.hpp"
#include "array/geometry.hpp"
#include "base/element_name.hpp"

namespace farside {
namespace {

/// Equal on all ranks exactly when they ask for the same array.
std::string spell_out(const Distribution& distribution, detail::Element element) {
  std::string text = concat("array ", element_name(element));
  for (std::size_t at = 0; at < distribution.shape().size(); ++at) {
    text += ';';
    for (const std::int64_t bound : distribution.bounds(at)) text += concat(bound, ',');
  }
  return text;
}

}  // namespace

detail::ArrayHandle detail::allocate_array(std::uint64_t team, const Index& shape,
                                           const ArrayOptions& options, Element element) {
  Runtime& runtime = enter("allocate_array");
  const Membership& members = runtime.teams.find(team, "allocate_array").members;
  auto distribution = std::make_shared<const Distribution>(shape, options, members.size());
  const std::uint64_t own = distribution->block_of(members.rank()).size();
  return {runtime.allocate(team, saturated(own, element.bytes),
                           {digest(spell_out(*distribution, element)),
                            concat("allocate_array of shape ", describe(shape),
                                   " here, and of another shape, type or distribution")}),
          std::move(distribution), members.rank()};
}

const Distribution& detail::distribution_of(const ArrayHandle& array) {
  SegmentTable::check_live(array.key, "an array's use");
  return *array.distribution;
}

void detail::transfer_patch(const ArrayHandle& array, const Patch& patch, const Transfer& transfer,
                            const Index& buffer_shape, Requests* requests) {
  enter_to_access(LayoutMemory::name_of(transfer.action.verb))
      .arrays.transfer_patch(array, patch, transfer, buffer_shape, requests);
}

void detail::transfer_slices(const ArrayHandle& array, std::span<const Slice> slices,
                             const Transfer& transfer, Requests* requests) {
  enter_to_access(LayoutMemory::name_of(transfer.action.verb))
      .arrays.transfer_slices(array, slices, transfer, requests);
}

void detail::transfer_elements(const ArrayHandle& array, std::span<const Index> indexes,
                               const Transfer& transfer) {
  enter_to_access("gather or scatter").arrays.transfer_elements(array, indexes, transfer);
}

void detail::between_barriers(std::uint64_t segment, const char* action, FunctionRef<void()> work) {
  Runtime& runtime = enter(action);
  runtime.memory.flush();
  Collectives::Call call(*SegmentTable::find(segment, action).team, Collective::kFill);
  if (!call.sync(static_cast<std::uint32_t>(segment_number(segment)))) {
    fail(ErrorCode::kMismatch, action, " of segment ", segment_number(segment),
         " here, and of another on another rank");
  }
  work();
  call.sync();
}

Mutexes Team::allocate_mutexes(std::uint64_t count) const {
  return Mutexes(
      enter("allocate_mutexes")
          .allocate(key_, MutexQueue::part_bytes(count),
                    {digest("mutexes"), "allocate_mutexes here, and another allocation"}));
}

std::uint64_t Mutexes::size(int rank) const {
  return MutexQueue::count(Segment<std::byte>(key_).size(rank));
}

void Mutex::lock() const { enter("lock").mutexes.lock(*this); }

bool Mutex::try_lock() const { return enter("try_lock").mutexes.try_lock(*this); }

void Mutex::unlock() const {
  try {
    enter("unlock").mutexes.unlock(*this);
  } catch (const Error& error) {
    // A guard's destructor calls this while that same error unwinds.
    if (error.code() != ErrorCode::kJobFailed) throw;
  }
}

TaskCounter Team::allocate_counter(int home) const {
  Runtime& runtime = enter("allocate_counter");
  runtime.teams.find(key_, "allocate_counter")
      .members.placement()
      .check_rank(home, "allocate_counter");
  const Segment<std::int64_t> segment(runtime.allocate(
      key_, home == rank() ? sizeof(std::int64_t) : 0,
      {digest(concat("counter ", home)),
       concat("allocate_counter on rank ", home, " here, and another allocation")}));
  return TaskCounter(segment.at(home));
}

void TaskCounter::reset() const {
  const std::span<std::int64_t> own = Segment<std::int64_t>(key()).local();
  detail::between_barriers(key(), "reset", [own] { std::fill(own.begin(), own.end(), 0); });
}

}  // namespace farside
