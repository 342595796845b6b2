#pragma once

#include <farside/detail/atomic_op.hpp>
#include <farside/transfers.hpp>
#include <vector>

#include "memory/segment_table.hpp"
#include "progress/op_submitter.hpp"
#include "rma/records.hpp"
#include "rma/stripe_guard.hpp"
#include "rma/target.hpp"

namespace farside {

/// Contiguous puts, gets and atomics on any rank, with all their checks: what the inlined calls
/// leave to the library.
class RemoteMemory final : Grants {
 public:
  /// With `rdma`, puts and gets to other hosts use the transport's own. From now on the network
  /// serves other hosts' operations on `segments`.
  RemoteMemory(ProgressEngine& engine, SegmentTable& segments, bool rdma);

  /// An operation under way, or with no queue one that is already complete.
  struct Issued {
    Submitted operation;
    /// Whether it needs its buffer until it completes, and not only until it has been sent.
    bool borrows_to_the_end = false;
  };

  /// Only a `confirmed` put can be made a `Request`. With `more_follows`, the caller is about to
  /// send the same rank something that tells of it.
  Issued start_put(const detail::Place& to, Bytes from, bool confirmed, bool more_follows = false);
  Issued start_get(const detail::Place& from, std::span<std::byte> to);

  /// Waits as a blocking call does, or returns the request, or leaves it to a flush.
  Request conclude(const Issued& issued, core::Completion completion) {
    const Submitted& operation = issued.operation;
    if (operation.queue == nullptr || completion == core::Completion::kImplicit) return {};
    if (completion == core::Completion::kRequest)
      return {operation.rank, operation.seq,
              issued.borrows_to_the_end ? Request::Kind::kBorrowsToTheEnd
                                        : Request::Kind::kBorrowsUntilSent};
    issued.borrows_to_the_end ? submitter_.wait_completed(operation)
                              : submitter_.wait_sent(operation);
    return {};
  }

  Request put(const detail::Place& to, Bytes from, core::Completion completion,
              bool more_follows = false) {
    return conclude(start_put(to, from, completion == core::Completion::kRequest, more_follows),
                    completion);
  }
  Request get(const detail::Place& from, std::span<std::byte> to, core::Completion completion) {
    return conclude(start_get(from, to), completion);
  }
  /// `earlier` is where the word's earlier value goes, or null. Without it the operation cannot be
  /// made a `Request`.
  [[gnu::always_inline]] Issued start_atomic(const detail::Place& word,
                                             const detail::AtomicCall& call, void* earlier) {
    if (segments_.locate_word(word, call.width, "atomic") == nullptr)
      return start_remote_atomic(word, call, earlier);
    engine_.count_local(telemetry::Operation::kAtomic, word.rank, call.width);
    const detail::Window& window = segments_.window_at(word);
    const std::uint64_t value = *apply_atomic_call(call, window, word.offset, &engine_.agent());
    if (earlier != nullptr) {
      call.width == 4 ? std::memcpy(earlier, &value, 4) : std::memcpy(earlier, &value, 8);
    }
    if (call.op != detail::AtomicOp::kLoad) detail::wake_watcher(*window.doorbell);
    return {};
  }
  /// Blocks, and returns the earlier value.
  [[gnu::always_inline]] std::uint64_t fetch(const detail::Place& word,
                                             const detail::AtomicCall& call) {
    std::uint64_t earlier = 0;
    const Issued issued = start_atomic(word, call, &earlier);
    if (issued.operation.queue != nullptr) submitter_.wait_completed(issued.operation);
    return earlier;
  }
  void put_signal(const detail::Place& to, Bytes from, const detail::Place& signal,
                  const detail::AtomicCall& call);

  void flush(int rank);
  Request flush_async(int rank);
  /// For the calls that flush as a part of their work. It passes over lost ranks, since a team
  /// without them must not fail for what one member has written there.
  void flush() {
    if (engine_.network() != nullptr) flush_listed(false);
  }
  /// For the program's own flush, which throws once for the operations that a loss has failed.
  void flush_and_report_losses() {
    if (engine_.network() != nullptr) flush_listed(true);
  }
  /// After this that flush throws for no earlier operation.
  void forget_lost_operations();
  /// Waits until no operation borrows a buffer, and throws none of their errors.
  void settle();

  /// For a `Request`.
  [[nodiscard]] bool test(int rank, SeqNo seq, Request::Kind kind, core::Stage stage,
                          core::Polling polling);
  void wait(int rank, SeqNo seq, Request::Kind kind, core::Stage stage);

  /// See `core::has_room`.
  [[nodiscard]] bool has_room(int rank) const;

  /// `OpSubmitter::submit` for an operation that a flush must cover.
  template <class Steps>
  Submitted submit(int rank, Steps&& operation, bool more_follows = false) {
    const auto list = [this](Peer& peer) {
      if (!std::exchange(peer.listed_for_flush, true)) unflushed_.push_back(&peer);
      return true;
    };
    return submitter_.submit(rank, std::forward<Steps>(operation), list, more_follows);
  }

 private:
  Submitted find(int rank, SeqNo seq);
  const detail::Window& resolve(Peer& source, std::uint64_t segment, const Access& access) override;
  KeyResponse ask_about(std::uint64_t segment, int rank);
  /// How RDMA reaches `place`. There is no key where it must be reached by records.
  std::pair<std::uint64_t, const RemoteKey*> rdma_access(const detail::Place& place);
  [[gnu::noinline]] Issued start_remote_atomic(const detail::Place& word,
                                               const detail::AtomicCall& call, void* earlier);
  Submitted start_flush(Peer& peer);
  /// The result has no queue if there is nothing to wait for.
  Submitted start_flush(int rank);
  std::vector<Submitted> start_flushes();
  void flush_listed(bool reports_losses);
  /// Takes the lost peers off the list. Returns the error of one that has dropped an operation.
  std::optional<Error> unlist_lost();

  OpSubmitter submitter_;
  ProgressEngine& engine_;
  const SegmentTable& segments_;
  bool rdma_;
  /// The peers that may have operations to complete. Needs the network's lock.
  std::vector<Peer*> unflushed_;
};

}  // namespace farside
