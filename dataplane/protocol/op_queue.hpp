#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "protocol/frame_writer.hpp"
#include "protocol/op_failures.hpp"

namespace farside {

/// What came of an operation's attempt to send one bounded piece of itself.
enum class Step { kBlocked, kMore, kDone };

/// The operations of this process on one peer. They start in order and complete in order, each
/// once, and `failures()` has the status of those that did not succeed.
///
/// An operation is a callable `Step(OpQueue&)`. One that cannot be sent whole at once joins a
/// backlog, which moves on with the network's progress, on the helper thread too. It never waits
/// for a handler, so a rank that leaves requests unhandled holds up no get.
///
/// Everything here needs the network's lock, except `sent`, `completed` and `failures().any()`.
class OpQueue {
 public:
  /// The most bytes of responses that are outstanding.
  static constexpr std::size_t kResponseWindow = 8 * kChunkBytes;
  /// The most bytes of writes that are unconfirmed. The peer must hold them while one is blocked.
  static constexpr std::size_t kWriteWindow = 8 << 20;
  static constexpr std::size_t kMaxBacklog = 1024;

  explicit OpQueue(FrameWriter& writer) : writer_(writer) {}

  [[nodiscard]] bool full() const noexcept { return backlog_.size() >= kMaxBacklog; }
  /// Whether an operation that is submitted now gets its first step at once.
  [[nodiscard]] bool idle() const noexcept { return backlog_.empty(); }

  template <class Operation>
  SeqNo submit(Operation&& operation) {
    const SeqNo seq = ++submitted_;
    if (closed_) [[unlikely]] {
      dropped_ = true;
      return seq;
    }
    if (!idle() || !finish_step(operation(*this))) [[unlikely]] {
      backlog_.push_back(std::make_unique<Waiting<std::decay_t<Operation>>>(operation));
    }
    return seq;
  }

  /// Submits an operation that completes when all earlier ones have, and their writes are visible.
  /// Returns 0 if that is so already, and no failure is left to report. It covers no message.
  SeqNo flush();
  /// The operation that was just submitted is about to leave by itself. If it is a write, and the
  /// last such one was flushed at once, the request for its confirmation joins it. The flush then
  /// needs no send of its own, and a wrong guess costs an empty response and delays nothing.
  void anticipate_flush();

  /// Whether the operation has been sent or has failed. One that travels as records then borrows no
  /// source any more.
  [[nodiscard]] bool sent(SeqNo seq) const noexcept {
    return sent_.load(std::memory_order_acquire) >= seq;
  }
  /// Whether its last response is here, or it has failed. It then borrows nothing. Only for an
  /// operation that expects a response.
  [[nodiscard]] bool completed(SeqNo seq) const noexcept {
    return completed_.load(std::memory_order_acquire) >= seq;
  }
  OpFailures& failures() noexcept { return failures_; }

  /// Moves the backlog on by a bounded amount. True if anything happened.
  bool advance();
  [[nodiscard]] bool needs_progress() const noexcept { return !idle() || !rdma_.empty(); }
  [[nodiscard]] bool settled() const noexcept {
    return !needs_progress() && responses_.empty() && unasked_bytes_ == 0 &&
           rdma_written_.empty() && !failures_.has_unreported();
  }

  // For the peer's records of these kinds. They throw `ProtocolError` if nothing asked for one.
  void on_response(Bytes data);
  void on_error_response(const Error& error);
  void on_rejected(const Error& error);

  /// Completes all operations, and all later ones, with `error`. The connection must be gone. A
  /// second call changes the error.
  void fail_all(const Error& error);
  /// Whether that has failed an operation, or an unconfirmed write, since the last call.
  bool take_dropped() noexcept { return std::exchange(dropped_, false); }

  [[nodiscard]] SeqNo submitted() const noexcept { return submitted_; }
  /// Before the first operation: makes that the one after `seq`.
  void number_after(SeqNo seq) noexcept;

  // For operations that travel as records.

  /// Whether a record of `bytes` may be added now.
  bool may_send(std::size_t bytes) {
    // A bulk record waits for an idle connection, so that it is still in the cache when the kernel
    // copies it. The peer's responses and credits, which may follow it, do not count.
    const std::uint64_t slack = bytes > kChunkBytes / 2 ? 0 : 2;
    return writer_.unsent_frames() <= slack + (writer_.frames_started() - last_frame_) &&
           ((rdma_.empty() && rdma_written_.empty()) || settle_rdma());
  }
  /// `may_send` for a record that `note_write` will follow.
  bool may_write(std::size_t bytes = 0) {
    if (!may_send(bytes)) return false;
    if (unasked_bytes_ >= kWriteWindow / 2) [[unlikely]]
      ask_for_confirmation(false);
    return unasked_bytes_ + asked_bytes_ < kWriteWindow;
  }
  /// Whether a record that asks for a response of `bytes` may be added now.
  bool may_ask(std::size_t bytes, std::size_t record_bytes = 0) {
    return response_bytes_ + bytes <= kResponseWindow && may_send(record_bytes);
  }
  FrameWriter& writer() noexcept { return writer_; }

  /// The last record, with `data_bytes`, acts on the peer's memory and gets no response. The next
  /// response that is asked for confirms it.
  void note_write(std::size_t data_bytes) noexcept {
    unasked_bytes_ += data_bytes + kRecordOverhead;
  }
  /// The last record's response will have the bytes for `into`. With `completes`, it completes the
  /// running operation.
  void expect(std::span<std::byte> into, bool completes);
  /// The same for a response of `bytes` that `unpack` takes.
  void expect(std::size_t bytes, bool completes, std::function<void(Bytes)> unpack);
  /// Adds a `kFlush`. With `completes`, a write before it that the peer rejects fails the running
  /// operation.
  void ask_for_confirmation(bool completes);

  // For operations that use `Rdma`, which orders them against nothing.

  /// Whether an access to the peer's addresses from `first` to before `last` may start now without
  /// overtaking an earlier write. If not, it starts what will let it.
  bool may_use_rdma(std::uint64_t first, std::uint64_t last);
  /// The counter for the running operation, which is complete when that has dropped back.
  InFlight& begin_rdma();
  void note_rdma_write(std::uint64_t first, std::uint64_t last);
  /// Counts in `counter` until all RDMA writes so far are visible.
  void flush_rdma(InFlight& counter);

 private:
  /// A response's share of the window beyond its data, which bounds the number of empty ones.
  static constexpr std::size_t kResponseOverhead = 64;
  /// At least a write's header and descriptor.
  static constexpr std::size_t kRecordOverhead = 48;

  struct AnyWaiting {
    virtual ~AnyWaiting() = default;
    virtual Step step(OpQueue& queue) = 0;
  };
  template <class Operation>
  struct Waiting final : AnyWaiting {
    explicit Waiting(const Operation& rest) : operation(rest) {}
    Step step(OpQueue& queue) override { return operation(queue); }
    Operation operation;
  };
  struct Expected {
    std::size_t bytes;
    SeqNo seq;
    bool completes;
    bool is_flush;
    /// Its share of `asked_bytes_`.
    std::size_t confirms_bytes;
    /// One of the two.
    std::byte* into;
    std::function<void(Bytes)> unpack;
  };
  struct RdmaOperation {
    InFlight counter;
    SeqNo completes = 0;
  };
  struct Range {
    std::uint64_t first = UINT64_MAX;
    std::uint64_t last = 0;
    [[nodiscard]] bool empty() const noexcept { return first >= last; }
  };

  [[nodiscard]] SeqNo running() const noexcept { return sent_.load(std::memory_order_relaxed) + 1; }
  bool finish_step(Step step) noexcept {
    if (step != Step::kBlocked) last_frame_ = writer_.frames_started();
    if (step == Step::kDone) sent_.store(running(), std::memory_order_release);
    return step == Step::kDone;
  }
  /// Makes the running operation complete with a confirmation that is under way, if it follows all
  /// writes.
  bool adopt_confirmation() noexcept;
  void retire_response();
  bool settle_rdma();
  bool retire_rdma();

  FrameWriter& writer_;
  SeqNo submitted_ = 0;
  /// Their releases pair with the acquires in `sent` and `completed`.
  std::atomic<SeqNo> sent_ = 0;
  std::atomic<SeqNo> completed_ = 0;
  bool closed_ = false;
  bool dropped_ = false;
  OpFailures failures_;
  /// An empty list takes no memory, unlike a deque, and a rank may have many idle peers.
  std::list<std::unique_ptr<AnyWaiting>> backlog_;
  std::uint64_t last_frame_ = 0;

  // Only one of the two paths has operations outstanding at a time.
  std::deque<Expected> responses_;
  std::size_t response_bytes_ = 0;
  /// The operation of the last response that was no error and followed no `kRejected`.
  SeqNo last_served_ = 0;
  /// Unconfirmed writes: those after the last record that gets a response, and those before it.
  std::size_t unasked_bytes_ = 0;
  std::size_t asked_bytes_ = 0;
  /// The first write since the last flush that has left by itself, or 0.
  SeqNo lone_write_ = 0;
  bool flush_follows_lone_write_ = false;

  std::list<RdmaOperation> rdma_;
  /// Covers the RDMA puts that no flush has been started for.
  Range rdma_written_;
  /// Whether `rdma_` holds a flush, which later RDMA operations must not overtake.
  bool rdma_flushing_ = false;
};

}  // namespace farside
