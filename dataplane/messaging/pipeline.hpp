#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>

#include "messaging/link.hpp"

namespace farside {

/// Numbers the operations on one peer, from 1.
using Ticket = std::uint64_t;

/// What came of an operation's attempt to send one bounded piece of itself.
enum class Step { kBlocked, kMore, kDone };

/// The operations of this rank on one peer, which start in order and complete in order.
///
/// An operation is a callable `Step(Pipeline&)`. One that cannot be sent whole at once joins a
/// backlog, which moves on with the network's progress, on the helper thread too. It never waits
/// for a handler, so a rank that leaves requests unhandled holds up no get.
///
/// Everything here needs the network's lock, except `started` and `completed`.
class Pipeline {
 public:
  /// Bounds what the peer must buffer in answer to this rank.
  static constexpr std::size_t kAnswerWindow = 8 * kChunkBytes;
  /// Bounds the writes that the peer must hold while one of them waits for a stripe's lock.
  static constexpr std::size_t kWriteWindow = 8 << 20;
  static constexpr std::size_t kMaxBacklog = 1024;

  explicit Pipeline(Link& link) : link_(link) {}

  [[nodiscard]] bool full() const noexcept { return backlog_.size() >= kMaxBacklog; }

  template <class Operation>
  Ticket submit(Operation&& operation) {
    const Ticket ticket = ++submitted_;
    if (!backlog_.empty() || !finish_step(operation(*this))) [[unlikely]] {
      backlog_.push_back(std::make_unique<Waiting<std::decay_t<Operation>>>(operation));
    }
    return ticket;
  }

  /// Submits an operation that completes when all earlier ones have, and their writes are visible.
  /// Returns 0 if that is so already.
  Ticket flush();

  /// Whether the operation has been sent, so that it borrows no source any more.
  [[nodiscard]] bool started(Ticket ticket) const noexcept {
    return started_.load(std::memory_order_acquire) >= ticket;
  }
  /// Whether its last answer is here. Only for an operation that expects one.
  [[nodiscard]] bool completed(Ticket ticket) const noexcept {
    return completed_.load(std::memory_order_acquire) >= ticket;
  }

  /// Moves the backlog on by a bounded amount. True if anything happened.
  bool advance();
  [[nodiscard]] bool needs_progress() const noexcept {
    return !backlog_.empty() || !native_.empty();
  }
  [[nodiscard]] bool settled() const noexcept {
    return !needs_progress() && answers_.empty() && unasked_bytes_ == 0 && native_written_.empty();
  }
  void on_answer(Bytes data);

  // For operations that travel as records.

  /// Whether a record of `bytes` may be added now.
  bool may_send(std::size_t bytes) {
    // A bulk record waits for an idle wire, which takes it without a copy.
    const std::uint64_t slack = bytes > kChunkBytes / 2 ? 0 : 2;
    return link_.frames_finished() + slack >= last_frame_ &&
           ((native_.empty() && native_written_.empty()) || settle_native());
  }
  /// `may_send` for a record that `note_write` will follow.
  bool may_write(std::size_t bytes = 0) {
    if (!may_send(bytes)) return false;
    if (unasked_bytes_ >= kWriteWindow / 2) [[unlikely]]
      ask_for_confirmation(false);
    return unasked_bytes_ + asked_bytes_ < kWriteWindow;
  }
  /// Whether a record that asks for an answer of `bytes` may be added now.
  bool may_ask(std::size_t bytes, std::size_t record_bytes = 0) {
    return answer_bytes_ + bytes <= kAnswerWindow && may_send(record_bytes);
  }
  Link& link() noexcept { return link_; }
  /// The last record, with `data_bytes`, acts on the peer's memory. The next answer that is asked
  /// for confirms it.
  void note_write(std::size_t data_bytes) noexcept {
    unasked_bytes_ += data_bytes + kRecordOverhead;
  }
  /// The last record will be answered with the bytes for `into`. With `completes`, that answer
  /// completes the running operation.
  void expect(std::span<std::byte> into, bool completes);
  /// The same for an answer of `bytes` that `unpack` takes.
  void expect(std::size_t bytes, bool completes, std::function<void(Bytes)> unpack);
  /// Adds a record whose empty answer says that all before it have been applied.
  void ask_for_confirmation(bool completes) {
    link_.add(RecordKind::kFlush, {});
    expect({}, completes);
  }

  // For operations that the wire does natively, which it orders against nothing.

  /// Whether a native access to the peer's addresses from `first` to before `last` may start now
  /// without overtaking an earlier write. If not, it starts what will let it.
  bool may_go_native(std::uint64_t first, std::uint64_t last);
  /// What the running operation passes to the wire. It is complete when that has finished.
  Pending& begin_native();
  void note_native_write(std::uint64_t first, std::uint64_t last);
  /// Makes the running operation wait for the visibility of all native writes.
  void flush_native(Pending& pending);

 private:
  /// An answer's share of the window beyond its data, which bounds the number of empty ones.
  static constexpr std::size_t kAnswerOverhead = 64;
  /// At least a write's header and descriptor.
  static constexpr std::size_t kRecordOverhead = 48;

  struct AnyWaiting {
    virtual ~AnyWaiting() = default;
    virtual Step step(Pipeline& pipeline) = 0;
  };
  template <class Operation>
  struct Waiting final : AnyWaiting {
    explicit Waiting(const Operation& rest) : operation(rest) {}
    Step step(Pipeline& pipeline) override { return operation(pipeline); }
    Operation operation;
  };
  struct Answer {
    std::size_t bytes;
    Ticket completes;
    /// Its share of `asked_bytes_`.
    std::size_t confirms_bytes;
    /// One of the two.
    std::byte* into = nullptr;
    std::function<void(Bytes)> unpack;
  };
  struct Native {
    Pending pending;
    Ticket completes = 0;
  };
  struct Range {
    std::uint64_t first = UINT64_MAX;
    std::uint64_t last = 0;
    [[nodiscard]] bool empty() const noexcept { return first >= last; }
  };

  [[nodiscard]] Ticket running() const noexcept {
    return started_.load(std::memory_order_relaxed) + 1;
  }
  bool finish_step(Step step) noexcept {
    if (step != Step::kBlocked) last_frame_ = link_.frames_started();
    if (step == Step::kDone) started_.store(running(), std::memory_order_release);
    return step == Step::kDone;
  }
  bool settle_native();
  bool retire_native();

  Link& link_;
  Ticket submitted_ = 0;
  std::atomic<Ticket> started_ = 0;
  std::atomic<Ticket> completed_ = 0;
  std::deque<std::unique_ptr<AnyWaiting>> backlog_;
  std::uint64_t last_frame_ = 0;

  // Only one of the two paths has operations outstanding at a time.
  std::deque<Answer> answers_;
  std::size_t answer_bytes_ = 0;
  /// Unconfirmed writes: those after the last request for an answer, and those before it.
  std::size_t unasked_bytes_ = 0;
  std::size_t asked_bytes_ = 0;

  std::deque<Native> native_;
  /// Covers the native puts that no flush has been started for.
  Range native_written_;
  /// Whether `native_` holds a flush, which later native operations must not overtake.
  bool native_flushing_ = false;
};

}  // namespace farside
