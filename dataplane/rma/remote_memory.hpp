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

  /// With `more_follows`, the caller is about to send the same rank something that tells of it.
  Request put(const detail::Place& to, Bytes from, detail::Completion completion,
              bool more_follows = false);
  Request get(const detail::Place& from, std::span<std::byte> to, detail::Completion completion);
  std::uint64_t atomic(const detail::Place& word, const detail::AtomicCall& call);
  void put_signal(const detail::Place& to, Bytes from, const detail::Place& signal,
                  const detail::AtomicCall& call);

  void flush(int rank);
  void flush() {
    if (engine_.network() != nullptr) flush_listed();
  }

  [[nodiscard]] bool test(int rank, Ticket ticket);
  void wait(int rank, Ticket ticket) { messenger_.wait_completed(find(rank, ticket)); }

 private:
  using Submitted = Messenger::Submitted;

  template <class Steps>
  Submitted submit(int rank, const Steps& operation, bool more_follows = false);
  Request conclude(const Submitted& operation, detail::Completion completion);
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
