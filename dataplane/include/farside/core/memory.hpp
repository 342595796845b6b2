#pragma once

#include <atomic>
#include <cstring>
#include <farside/detail/atomic_op.hpp>
#include <farside/detail/copy.hpp>
#include <farside/detail/fast_path.hpp>
#include <farside/detail/transfer.hpp>
#include <farside/layout.hpp>
#include <farside/request.hpp>
#include <memory>

// The core's operations on memory. `Transfers`, `LayoutTransfers` and `Atomics` say what they
// promise. Between ranks that share memory the inline ones call nothing.
#pragma GCC visibility push(default)
namespace farside::core {

using detail::Action, detail::AtomicCall, detail::AtomicOp, detail::NumberType, detail::Place,
    detail::Transfer, detail::Verb;

enum class Completion {
  kBlocking,  ///< The call returns at `Stage::kLocal`.
  kRequest,   ///< Its `Request` tells.
  kImplicit,  ///< The next flush completes it, and reports its failure.
};

// Places come apart here, so that the inlined callers can keep them in registers.
Started put_slowly(std::uint64_t segment, int rank, std::uint64_t offset, const void* from,
                   std::uint64_t bytes, Completion completion);
Started get_slowly(std::uint64_t segment, int rank, std::uint64_t offset, void* to,
                   std::uint64_t bytes, Completion completion);
Started atomic_slowly(std::uint64_t segment, int rank, std::uint64_t offset, AtomicCall call,
                      void* earlier, Completion completion);
/// `flush(rank)` that does not wait, and runs no handler.
Started start_flush(int rank);
Status flush_slowly(int rank);
Status flush_all_slowly();

inline Started put(const Place& to, const void* from, std::uint64_t bytes, Completion completion) {
  const detail::Window* window = detail::reach(to, bytes);
  if (window == nullptr || bytes == 0) [[unlikely]]
    return put_slowly(to.segment, to.rank, to.offset, from, bytes, completion);
  detail::copy_to_segment(window->base + to.offset, from, bytes);
  detail::fast_path.puts->count(bytes);
  return {};
}

inline Started get(const Place& from, void* to, std::uint64_t bytes, Completion completion) {
  const detail::Window* window = detail::reach(from, bytes);
  if (window == nullptr || bytes == 0) [[unlikely]]
    return get_slowly(from.segment, from.rank, from.offset, to, bytes, completion);
  std::memmove(to, window->base + from.offset, bytes);
  detail::fast_path.gets->count(bytes);
  return {};
}

/// Any put, get or accumulate of a layout.
Started transfer(const Place& place, const Transfer& transfer, const Layout& layout,
                 Completion completion);

/// For an interface that copies to and from `SegmentPart::direct` itself: the loop that `transfer`
/// uses, which is chosen for the CPU. The rows must not overlap.
void copy_rows(void* to, std::uint64_t to_stride, const void* from, std::uint64_t from_stride,
               std::uint64_t row_bytes, std::uint64_t rows) noexcept;

/// `earlier` gets the word's earlier bits, and may point to a float. Where it is null, the next
/// flush completes it.
template <AtomicOp Op, class Word>
[[gnu::always_inline]] inline Started atomic(const Place& word, Word operand, Word expected,
                                             Word* earlier, Completion completion) {
  const detail::Window* window = detail::reach(word, sizeof(Word));
  if (window == nullptr || word.offset % sizeof(Word) != 0 ||
      (Op != AtomicOp::kLoad && !window->admits_atomic(word.offset))) [[unlikely]] {
    const AtomicCall call{static_cast<std::uint64_t>(operand), static_cast<std::uint64_t>(expected),
                          Op, sizeof(Word)};
    if (completion != Completion::kBlocking || earlier == nullptr) {
      return atomic_slowly(word.segment, word.rank, word.offset, call, earlier, completion);
    }
    // With a word of its own here, the caller's can stay in a register.
    Word value{};
    const Started started =
        atomic_slowly(word.segment, word.rank, word.offset, call, &value, completion);
    std::memcpy(earlier, &value, sizeof value);
    return started;
  }
  std::atomic<std::uint32_t>& doorbell = *window->doorbell;
  detail::fast_path.atomics->count(sizeof(Word));
  const Word value = detail::apply_atomic<Word>(Op, window->base + word.offset, operand, expected);
  if (earlier != nullptr) std::memcpy(earlier, &value, sizeof value);
  if constexpr (Op != AtomicOp::kLoad) detail::wake_watcher(doorbell);
  return {};
}

Status put_signal(Place to, const void* from, std::uint64_t bytes, Place signal, AtomicCall call);

/// For an interface whose views of a segment may outlive it. While the result lives, so do the
/// segment's addresses in this process. After `free` or `finish` this rank's part keeps its
/// contents and its memory until then, and what the other parts hold is unspecified.
std::shared_ptr<const void> keep_mapped(std::uint64_t segment);

/// `room` says whether an operation on `rank`'s memory could be sent without waiting. Another
/// thread may take the room.
Status has_room(int rank, bool& room);

inline Status flush(int rank) {
  const bool shares_memory =
      detail::fast_path_open() && static_cast<std::uint32_t>(rank) < detail::fast_path.shared_ranks;
  std::atomic_thread_fence(std::memory_order_release);
  if (!shares_memory) [[unlikely]]
    return flush_slowly(rank);
  return {};
}

inline Status flush() {
  const bool shares_memory = detail::fast_path_open() && detail::fast_path.shared_ranks != 0;
  std::atomic_thread_fence(std::memory_order_release);
  if (!shares_memory) [[unlikely]]
    return flush_all_slowly();
  return {};
}

inline Status fence() {
  const Status status = flush();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return status;
}

}  // namespace farside::core
#pragma GCC visibility pop
