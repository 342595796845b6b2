#pragma once

#include <cstdint>
#include <farside/array.hpp>
#include <farside/atomics.hpp>
#include <farside/barriers.hpp>
#include <farside/handler.hpp>
#include <farside/layout_transfers.hpp>
#include <farside/mutex.hpp>
#include <farside/raw_messages.hpp>
#include <farside/segment.hpp>
#include <farside/task_counter.hpp>
#include <farside/transfers.hpp>
#include <farside/waiting.hpp>
#include <string>
#include <string_view>
#include <utility>

#pragma GCC visibility push(default)
namespace farside {

enum class Threads {
  kSingle,    ///< One thread at a time calls Farside; it need not always be the same one.
  kMultiple,  ///< Several may at once.
};

struct JoinOptions {
  Threads threads = Threads::kSingle;
};

class Job;

/// Makes this process a rank of its job, and returns when all ranks have joined. A process joins
/// once.
[[nodiscard]] Job join(const JoinOptions& options = {});

namespace detail {
std::uint64_t allocate(std::uint64_t bytes, std::uint32_t element_bytes);
void free_segment(std::uint64_t key);
}  // namespace detail

/// This rank's view of the running job. Its base classes hold the calls that communicate.
///
/// A rank leaves through `finish()` or `exit(code)`; leaving any other way fails the job. Once the
/// job has failed, calls throw an `Error` with the code `kJobFailed`, and the process is ended
/// shortly afterwards if it does not end by itself.
class Job : public Transfers,
            public LayoutTransfers,
            public Atomics,
            public Waiting,
            public RawMessages,
            public Barriers {
 public:
  Job(Job&& other) noexcept
      : rank_(other.rank_), size_(other.size_), owner_(std::exchange(other.owner_, false)) {}
  Job& operator=(Job&&) = delete;
  ~Job();

  using LayoutTransfers::get, LayoutTransfers::get_async;
  using LayoutTransfers::put, LayoutTransfers::put_async;
  using Transfers::get, Transfers::get_async;
  using Transfers::put, Transfers::put_async;

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return size_; }
  [[nodiscard]] std::string name() const;

  /// Hosts are numbered from 0.
  [[nodiscard]] int host_of(int rank) const;

  /// Whether `Segment::direct` reaches `rank`.
  [[nodiscard]] bool shares_memory_with(int rank) const;

  /// Collective: gives this rank `count` zero-filled elements. The count may differ from rank to
  /// rank, and may be zero. Where a host lacks the memory it throws on every rank.
  template <class T>
  [[nodiscard]] Segment<T> allocate(std::uint64_t count) const {
    return Segment<T>(detail::allocate(detail::saturated(count, sizeof(T)), sizeof(T)));
  }

  /// Collective: a zero-filled array, for which every rank gives the same shape and options.
  template <class T>
  [[nodiscard]] Array<T> allocate_array(const Index& shape,
                                        const ArrayOptions& options = {}) const {
    return Array<T>(detail::allocate_array(shape, options, sizeof(T)));
  }

  /// Collective: `count` mutexes that live on this rank. The count may differ from rank to rank.
  [[nodiscard]] Mutexes allocate_mutexes(std::uint64_t count) const;

  /// Collective: a counter that lives on `home`, which is the same on all ranks.
  [[nodiscard]] TaskCounter allocate_counter(int home = 0) const;

  /// Collective: completes all operations and messages, as `quiesce()` does, and releases the
  /// memory.
  template <class T>
  void free(Segment<T> segment) const {
    detail::free_segment(segment.key());
  }
  template <class T>
  void free(const Array<T>& array) const {
    detail::free_segment(array.key());
  }
  void free(Mutexes mutexes) const { detail::free_segment(mutexes.key()); }
  void free(TaskCounter counter) const { detail::free_segment(counter.key()); }

  /// The most bytes that each rank of this host could allocate now.
  [[nodiscard]] std::uint64_t local_segment_limit() const;

  /// Collective: the most bytes that every rank could allocate now.
  [[nodiscard]] std::uint64_t segment_limit() const;

  /// Collective: every rank defines the same name, which must be new, with the same types.
  ///
  /// `function` takes the sender's rank and then trivially copyable values, `std::span<const T>` or
  /// `std::string_view` (valid until it returns). It runs as `RawHandler::run` does, and never
  /// before this call has returned, unless another thread of this rank polls.
  template <class Function>
  [[nodiscard]] detail::HandlerFor<Function> define(std::string_view name,
                                                    Function function) const {
    return detail::HandlerFor<Function>(name, std::move(function));
  }

  /// Collective: a `quiesce()`, then the job is torn down and its segments are released. No other
  /// thread may be in a Farside call.
  void finish();

  /// Ends the whole job with `code`, from 0 to 255. Not collective, and allowed in a handler.
  /// Every rank flushes its output; the caller, and a single-threaded rank that is in a Farside
  /// call, leave through `std::exit`.
  [[noreturn]] void exit(int code) const;

 private:
  friend Job join(const JoinOptions& options);

  Job(int rank, int size) noexcept : rank_(rank), size_(size) {}

  int rank_;
  int size_;
  bool owner_ = true;
};

}  // namespace farside
#pragma GCC visibility pop
