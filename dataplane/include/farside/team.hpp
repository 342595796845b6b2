#pragma once

#include <cstdint>
#include <farside/array.hpp>
#include <farside/collectives.hpp>
#include <farside/mutex.hpp>
#include <farside/segment.hpp>
#include <farside/task_counter.hpp>
#include <optional>
#include <vector>

#pragma GCC visibility push(default)
namespace farside {

namespace detail {
std::uint64_t allocate(std::uint64_t team, std::uint64_t bytes, Element element);
std::uint64_t duplicate_segment(std::uint64_t key);
void free_segment(std::uint64_t key);
}  // namespace detail

/// What `Team::agree` returns, the same on all living members.
struct Agreement {
  /// Whether all of them have consented.
  bool all = true;
  /// The job's ranks for the members that are lost, ascending.
  std::vector<int> lost;
};

/// Some of the job's ranks, in an order of their own, that make collective calls together. `Job` is
/// the team of all. The handle owns nothing and may be copied; only members have one.
///
/// A team's calls, and the segments, arrays, mutexes and counters that it allocates, take the
/// team's ranks. Everything else, `GlobalPtr::rank()` too, is in the job's ranks.
///
/// Teams are independent: calls on different ones may come from different threads at once, and a
/// split-phase barrier on one may stay open across calls on another.
class Team : public DataCollectives {
 public:
  Team() = default;
  Team(std::uint64_t key, int rank, int size) noexcept {
    key_ = key;
    rank_ = rank;
    size_ = size;
  }

  /// The job's rank for one of the team's.
  [[nodiscard]] int job_rank(int rank) const;
  /// The team's rank for one of the job's; empty if that is no member.
  [[nodiscard]] std::optional<int> rank_of(int job_rank) const;
  /// The rank in `other` of this team's `rank`; empty if it is no member there.
  [[nodiscard]] std::optional<int> translate(int rank, const Team& other) const {
    return other.rank_of(job_rank(rank));
  }

  /// Collective: members that give the same colour form a team, in the order of their keys and then
  /// of their ranks here. A member that gives no colour gets none.
  [[nodiscard]] std::optional<Team> split(std::optional<std::int64_t> colour,
                                          std::int64_t key = 0) const;

  /// Collective: a new team of the same members, with copies of the attributes.
  [[nodiscard]] Team duplicate() const;

  /// Collective: gives this rank `count` zero-filled elements. The count may differ from rank to
  /// rank, and may be zero. Where the ranks' types differ in size or are different kinds of number,
  /// or a host lacks the memory, it throws on every rank.
  template <class T>
  [[nodiscard]] Segment<T> allocate(std::uint64_t count) const {
    return Segment<T>(
        detail::allocate(key_, detail::saturated(count, sizeof(T)), detail::element_of<T>()));
  }

  /// Collective: a zero-filled array, for which every rank gives the same shape and options.
  template <class T>
  [[nodiscard]] Array<T> allocate_array(const Index& shape,
                                        const ArrayOptions& options = {}) const {
    return Array<T>(detail::allocate_array(key_, shape, options, detail::element_of<T>()));
  }

  /// Collective: `count` mutexes that live on this rank. The count may differ from rank to rank.
  [[nodiscard]] Mutexes allocate_mutexes(std::uint64_t count) const;

  /// Collective: a counter that lives on `home`, which is the same on all ranks.
  [[nodiscard]] TaskCounter allocate_counter(int home = 0) const;

  /// Collective over the team that allocated it: a new one of the same sizes, with the contents
  /// that all earlier writes have left, and copies of the attributes.
  template <class T>
  [[nodiscard]] Segment<T> duplicate(Segment<T> segment) const {
    return Segment<T>(detail::duplicate_segment(segment.key()));
  }
  template <class T>
  [[nodiscard]] Array<T> duplicate(const Array<T>& array) const {
    detail::ArrayHandle copy = array.handle();
    copy.key = detail::duplicate_segment(copy.key);
    return Array<T>(std::move(copy));
  }

  /// Collective over the team that allocated it: deletes its attributes, completes that team's
  /// operations and messages as `quiesce()` does, and releases the memory.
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

  /// Collective over `team`: deletes its attributes, frees what it still has allocated, newest
  /// first, and ends it. The world and the host's team last as long as the job.
  void free(const Team& team) const;

  /// Collective: the most bytes that every member could allocate now.
  [[nodiscard]] std::uint64_t segment_limit() const;

  // These three are for a job that has `JoinOptions::survive`. They work on a team that has lost
  // members or is revoked, whatever is lost meanwhile, and run handlers.

  /// Collective over the living members.
  [[nodiscard]] Agreement agree(bool consent = true) const;

  /// Not collective. From now on the team's collectives and mutexes fail on all members, and so do
  /// their `receive`, `probe` and `wait_until` until they call `shrink` or `regrow`.
  void revoke() const;

  /// Collective over the living members: a new team of them, in their order, whose operations and
  /// messages are complete as after `quiesce()`. It acknowledges the losses so far. If this team's
  /// collectives fail, `free` of it and of what it has allocated is no longer collective
  /// afterwards.
  [[nodiscard]] Team shrink() const;
};

}  // namespace farside
#pragma GCC visibility pop
