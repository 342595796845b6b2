#pragma once

#include <farside/detail/atomic_op.hpp>
#include <farside/transfers.hpp>
#include <vector>

#include "memory/segment_table.hpp"
#include "messaging/messenger.hpp"

namespace farside {

/// Contiguous puts, gets and atomics on any rank, with all their checks: what the inlined calls
/// leave to the library.
class RemoteMemory {
 public:
  /// With `native`, puts and gets to other hosts use the wire's own.
  RemoteMemory(Messenger& messenger, const SegmentTable& segments, bool native)
      : messenger_(messenger), engine_(messenger.engine()), segments_(segments), native_(native) {}

  /// An operation under way, or with no pipeline one that is already complete.
  struct Started {
    Messenger::Submitted operation;
    /// Whether it needs its buffer until it completes, and not only until it has been sent.
    bool borrows_to_the_end = false;
  };

  /// Only a `confirmed` put can be made a `Request`. With `more_follows`, the caller is about to
  /// send the same rank something that tells of it.
  Started start_put(const detail::Place& to, Bytes from, bool confirmed, bool more_follows = false);
  Started start_get(const detail::Place& from, std::span<std::byte> to);

  /// Waits as a blocking call does, or returns the request, or leaves it to a flush.
  Request conclude(const Started& started, detail::Completion completion) {
    const Messenger::Submitted& operation = started.operation;
    if (operation.pipeline == nullptr || completion == detail::Completion::kImplicit) return {};
    if (completion == detail::Completion::kRequest) return {operation.rank, operation.ticket};
    started.borrows_to_the_end ? messenger_.wait_completed(operation)
                               : messenger_.wait_started(operation);
    return {};
  }

  Request put(const detail::Place& to, Bytes from, detail::Completion completion,
              bool more_follows = false) {
    return conclude(start_put(to, from, completion == detail::Completion::kRequest, more_follows),
                    completion);
  }
  Request get(const detail::Place& from, std::span<std::byte> to, detail::Completion completion) {
    return conclude(start_get(from, to), completion);
  }
  std::uint64_t atomic(const detail::Place& word, const detail::AtomicCall& call);
  void put_signal(const detail::Place& to, Bytes from, const detail::Place& signal,
                  const detail::AtomicCall& call);

  void flush(int rank);
  void flush() {
    if (engine_.network() != nullptr) flush_listed();
  }

  [[nodiscard]] bool test(int rank, Ticket ticket);
  void wait(int rank, Ticket ticket) { messenger_.wait_completed(find(rank, ticket)); }

  /// `Messenger::submit` for an operation that a flush must cover.
  template <class Steps>
  Messenger::Submitted submit(int rank, Steps&& operation, bool more_follows = false) {
    const auto list = [this](Peer& peer) {
      if (!std::exchange(peer.listed_for_flush, true)) unflushed_.push_back(&peer);
      return true;
    };
    return messenger_.submit(rank, std::forward<Steps>(operation), list, more_follows);
  }

 private:
  using Submitted = Messenger::Submitted;

  Submitted find(int rank, Ticket ticket);
  /// Null where the segment must be reached by messages.
  const NativeSegment* native_segment(const detail::Place& place);
  Submitted start_flush(Peer& peer);
  void flush_listed();

  Messenger& messenger_;
  Engine& engine_;
  const SegmentTable& segments_;
  bool native_;
  /// The peers that may have operations to complete. Needs the network's lock.
  std::vector<Peer*> unflushed_;
};

}  // namespace farside
