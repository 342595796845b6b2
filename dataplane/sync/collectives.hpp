#pragma once

#include <atomic>
#include <farside/barriers.hpp>
#include <optional>

#include "messaging/messenger.hpp"
#include "sync/rounds.hpp"
#include "sync/stage.hpp"
#include "sync/stamp.hpp"

namespace farside {

/// One team's barriers, and the steps that its other collective calls are made of.
///
/// Every call begins with a meeting of all members that compares their stamps. So ranks in
/// different calls find out at once, all of them, and none waits for data that will not come.
class Collectives {
 public:
  /// One collective call at this rank. Only one can exist at a time.
  class Call {
   public:
    Call(Collectives& owner, const Stamp& stamp) : owner_(owner), stamp_(stamp) {
      owner.begin(stamp.call, State::kInCall);
    }
    Call(Collectives& owner, Collective call) : Call(owner, Stamp{.call = call}) {}
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      // A call that was refused before it met the others is none to them, so the numbers stay
      // equal.
      if (!all_inside_) owner_.uncount();
      owner_.state_.store(State::kIdle, std::memory_order_release);
    }

    /// Counts a call that moves data, in which this rank gives or gets `bytes`. What goes to
    /// another node after the opening meeting is counted as the messages that carry it.
    void count(std::uint64_t bytes) const noexcept {
      const bool in_messages = owner_.route_ == host::Route::kUcx && !is_small(bytes);
      owner_.engine_.count(owner_.route_, host::Operation::kCollective, in_messages ? 0 : bytes);
    }

    [[nodiscard]] Collectives& team() const noexcept { return owner_; }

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

    /// Meets until every request and reply that one member has sent another has been handled.
    void drain_messages();

    /// Whether `open` can show all ranks `bytes` of each.
    [[nodiscard]] bool is_small(std::size_t bytes) const noexcept {
      return bytes <= owner_.small_bytes_;
    }
    /// The first meeting of a call that moves data. Throws on all ranks unless their stamps are
    /// equal. Then `shown_by` has the `own` of any rank that gave one, until the next step.
    void open(Bytes own = {}, bool anyone_shows = false);
    [[nodiscard]] const std::byte* shown_by(int rank) const {
      return owner_.opens_on_stage_ ? owner_.stage_.of(rank).small()
                                    : reinterpret_cast<const std::byte*>(entry_of(rank).data());
    }

    [[nodiscard]] Stage& stage() const noexcept { return owner_.stage_; }
    /// Publishes this rank's buffer on the stage, and waits for its node's other members.
    void step();

    /// For a wait inside this call.
    [[nodiscard]] Wait waiting(bool handles_requests = true) const noexcept;

   private:
    bool hold(const Note& note);
    bool agree_on_stage(std::uint64_t note);

    Collectives& owner_;
    Stamp stamp_;
    bool all_inside_ = false;
  };

  /// The zero-filled memory that the members on one node must share.
  static std::size_t shared_bytes(int size, std::size_t members_on_node) {
    return Stage::shared_bytes(members_on_node) + round_up(Rounds::shared_bytes(size), 128);
  }

  Collectives(Messenger& messenger, RoundRouter& router, const Membership& members,
              std::uint64_t key, std::string name, std::byte* shared);

  [[nodiscard]] const Membership& members() const noexcept { return members_; }
  [[nodiscard]] std::uint64_t key() const noexcept { return key_; }
  /// What made the team, in the same words on all members: `the job`, `the team of host 2`.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  /// Counts this rank's calls, from 1.
  [[nodiscard]] std::uint64_t number() const noexcept { return number_; }
  /// Takes back the last call, which was no call of the user's or never began.
  void uncount() noexcept { engine_.status().entered_number.set(--number_); }

  void notify(std::uint64_t note) {
    begin(Collective::kBarrier, State::kNotified);
    rounds_.arrive(note);
  }

  BarrierResult wait() {
    check_notified("barrier_wait");
    std::optional<std::uint64_t> note = rounds_.result();
    if (!note) {
      engine_.wait({.cause = host::WaitCause::kBarrier, .subject = number_, .detail = key_},
                   [&] { return (note = rounds_.result()).has_value(); });
    }
    return end_barrier(*note);
  }

  std::optional<BarrierResult> try_wait();

 private:
  enum class State { kIdle, kNotified, kInCall };

  void begin(Collective call, State next) {
    State found = state_.load(std::memory_order_acquire);
    if (found != State::kIdle ||
        (engine_.several_threads() && !state_.compare_exchange_strong(found, next))) [[unlikely]] {
      fail_busy(call, found);
    }
    state_.store(next, std::memory_order_relaxed);
    host::StatusPage& status = engine_.status();
    status.entered_team.set(key_);
    status.entered_number.set(++number_);
    status.entered_collective.set(static_cast<std::uint64_t>(call));
  }
  void check_notified(const char* action) const {
    if (state_.load(std::memory_order_acquire) != State::kNotified) [[unlikely]] {
      fail(ErrorCode::kMisuse, action, " without a barrier_notify before it");
    }
  }
  BarrierResult end_barrier(std::uint64_t bits) {
    barriers_passed_.add(1);
    state_.store(State::kIdle, std::memory_order_release);
    if (bits == 0) [[likely]]
      return {};
    const Note note = Note::unpack(bits);
    if (note.call != note.other_call) fail_mismatch({});
    return {note.mismatch, note.id};
  }

  Note pass_round(const Note& note, const Wait& wait);
  [[nodiscard]] Rounds::Entry messages_outstanding() const;
  /// All ranks have learnt that their stamps differ, and now find out how.
  [[noreturn]] void fail_mismatch(const Stamp& own);
  [[noreturn]] static void fail_busy(Collective call, State found);

  Messenger& messenger_;
  Engine& engine_;
  const Membership& members_;
  std::uint64_t key_;
  std::string name_;
  host::Route route_;
  host::Counter& barriers_passed_;
  Stage stage_;
  Rounds rounds_;
  /// Where all members share memory, one step of the stage is a call's first meeting.
  bool opens_on_stage_;
  std::size_t small_bytes_;
  std::uint64_t number_ = 0;
  std::atomic<State> state_ = State::kIdle;
};

}  // namespace farside
