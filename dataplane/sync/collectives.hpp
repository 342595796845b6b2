#pragma once

#include <atomic>
#include <farside/barriers.hpp>
#include <optional>

#include "messaging/messenger.hpp"
#include "sync/rounds.hpp"

namespace farside {

/// The barriers of the public API, and the steps that other collective calls are made of.
class Collectives {
 public:
  /// One collective call at this rank. Only one can exist at a time.
  class Call {
   public:
    Call(Collectives& owner, Collective kind);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { owner_.state_.store(State::kIdle, std::memory_order_release); }

    /// Waits for all ranks. False, on all, if they gave different ids.
    ///
    /// Requests are handled only in a call's first meeting. After that no rank needs this one's
    /// handlers in order to arrive, and a request could be from a rank that has already returned.
    bool meet(std::optional<std::uint32_t> id = std::nullopt);

    /// As `meet`; then `entry_of` has every rank's entry, until the next meeting.
    bool gather(const Rounds::Entry& entry, std::optional<std::uint32_t> id = std::nullopt);
    [[nodiscard]] const Rounds::Entry& entry_of(int rank) const {
      return owner_.rounds_.entry_of(rank);
    }

    /// Meets until every request and reply that any rank has sent has been handled.
    void drain_messages();

   private:
    bool hold(const Note& note);

    Collectives& owner_;
    Collective kind_;
    bool all_inside_ = false;
  };

  Collectives(Messenger& messenger, std::byte* shared)
      : messenger_(messenger), engine_(messenger.engine()), rounds_(engine_, shared) {}

  void notify(std::uint64_t note) {
    begin("barrier", State::kNotified);
    rounds_.arrive(note);
  }

  BarrierResult wait() {
    check_notified("barrier_wait");
    std::optional<std::uint64_t> note = rounds_.result();
    if (!note) {
      engine_.wait({host::WaitCause::kBarrier, engine_.status().barriers.get() + 1},
                   [&] { return (note = rounds_.result()).has_value(); });
    }
    return end_barrier(*note);
  }

  std::optional<BarrierResult> try_wait();

 private:
  enum class State { kIdle, kNotified, kInCall };

  void begin(const char* action, State next) {
    State found = state_.load(std::memory_order_acquire);
    if (found != State::kIdle ||
        (engine_.several_threads() && !state_.compare_exchange_strong(found, next))) [[unlikely]] {
      fail_busy(action, found);
    }
    state_.store(next, std::memory_order_relaxed);
  }
  void check_notified(const char* action) const {
    if (state_.load(std::memory_order_acquire) != State::kNotified) [[unlikely]] {
      fail(ErrorCode::kMisuse, action, " without a barrier_notify before it");
    }
  }
  BarrierResult end_barrier(std::uint64_t bits) {
    engine_.status().barriers.add(1);
    state_.store(State::kIdle, std::memory_order_release);
    if (bits == 0) [[likely]]
      return {};
    const Note note = checked(bits);
    return {note.mismatch, note.id};
  }

  /// Throws if the ranks were in different calls.
  static Note checked(std::uint64_t bits);
  [[noreturn]] static void fail_busy(const char* action, State found);

  Messenger& messenger_;
  Engine& engine_;
  Rounds rounds_;
  std::atomic<State> state_ = State::kIdle;
};

}  // namespace farside
