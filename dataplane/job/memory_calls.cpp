// The library's side of segment.hpp, transfers.hpp, atomics.hpp and request.hpp.

#include "job/runtime.hpp"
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

SegmentPart detail::segment_part(std::uint64_t segment, int job_rank) {
  return runtime_for("a segment's use").segments.part(segment, job_rank);
}

Request detail::put_slowly(std::uint64_t segment, int rank, std::uint64_t offset, const void* from,
                           std::uint64_t bytes, Completion completion) {
  return enter("put").memory.put({segment, offset, rank},
                                 {static_cast<const std::byte*>(from), bytes}, completion);
}

Request detail::get_slowly(std::uint64_t segment, int rank, std::uint64_t offset, void* to,
                           std::uint64_t bytes, Completion completion) {
  return enter("get").memory.get({segment, offset, rank}, {static_cast<std::byte*>(to), bytes},
                                 completion);
}

void detail::flush_slowly(int rank) { enter("flush").memory.flush(rank); }

void detail::flush_all_slowly() { enter("flush").memory.flush(); }

std::uint64_t detail::atomic_slowly(std::uint64_t segment, int rank, std::uint64_t offset,
                                    AtomicCall call) {
  return enter("atomic").memory.atomic({segment, offset, rank}, call);
}

void detail::put_signal(Place to, const void* from, std::uint64_t bytes, Place signal,
                        AtomicCall call) {
  enter("put_signal")
      .memory.put_signal(to, {static_cast<const std::byte*>(from), bytes}, signal, call);
}

void detail::wake(std::atomic<std::uint32_t>& doorbell) noexcept { Doorbell::wake(doorbell); }

bool Request::test_remote() const { return enter("Request::test").memory.test(rank_, ticket_); }

void Request::wait_remote() const { enter("Request::wait").memory.wait(rank_, ticket_); }

}  // namespace farside
