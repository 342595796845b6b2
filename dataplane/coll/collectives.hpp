#pragma once

#include <atomic>
#include <farside/barriers.hpp>
#include <optional>

#include "am/am_sender.hpp"
#include "coll/call_signature.hpp"
#include "coll/dissemination_barrier.hpp"
#include "coll/shm_scratch.hpp"

namespace farside {

/// One team's barriers, and the steps that its other collective calls are made of.
///
/// Every call begins with a round of all members that compares their `CallSignature`s. So ranks in
/// different calls find out at once, all of them, and none waits for data that will not come.
class Collectives {
 public:
  /// One collective call at this rank. Only one can exist at a time.
  class Call {
   public:
    Call(Collectives& owner, const CallSignature& signature)
        : owner_(owner), signature_(signature) {
      owner.begin(signature.call, State::kInCall);
    }
    Call(Collectives& owner, Collective call) : Call(owner, CallSignature{.call = call}) {}
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      // A call that was refused before its first round is none to them, so the numbers stay
      // equal.
      if (!all_inside_) owner_.uncount();
      owner_.state_.store(State::kIdle, std::memory_order_release);
    }

    /// Counts a call that moves data, in which this rank gives or gets `bytes`. What goes to
    /// another node after the first round is counted as the messages that carry it.
    void count(std::uint64_t bytes) const noexcept {
      const bool in_messages = owner_.route_ != telemetry::Route::kSharedMemory && !is_small(bytes);
      owner_.engine_.count(owner_.route_, telemetry::Operation::kCollective,
                           in_messages ? 0 : bytes);
    }

    [[nodiscard]] Collectives& team() const noexcept { return owner_; }

    /// Waits for all ranks. False, on all, if they gave different ids.
    ///
    /// Requests are handled only in a call's first round. After that no rank needs this one's
    /// handlers in order to arrive, and a request could be from a rank that has already returned.
    bool sync(std::optional<std::uint32_t> id = std::nullopt);

    /// As `sync`, and returns the total of all ranks' `own`.
    Totals all_reduce(const Totals& own);

    /// The same, and empty where `sync` is false.
    std::optional<Totals> all_reduce(const Totals& own, std::uint32_t id);

    struct Offer {
      int rank;
      DisseminationBarrier::Entry entry;
    };
    /// Two rounds: that of the lowest rank that gives one. Some rank must.
    Offer first_offer(const std::optional<DisseminationBarrier::Entry>& own);

    /// For a tabled team. As `sync`; then `entry_of` has every rank's entry, until the next round.
    bool gather(const DisseminationBarrier::Entry& entry,
                std::optional<std::uint32_t> id = std::nullopt);
    [[nodiscard]] const DisseminationBarrier::Entry& entry_of(int rank) const {
      return owner_.barrier_.entry_of(rank);
    }

    /// Takes rounds until every request and reply that one member has sent another has been
    /// handled, and what those handlers have sent and written is complete too.
    void drain_messages();

    /// Whether `open` can give all ranks `bytes` of each.
    [[nodiscard]] bool is_small(std::size_t bytes) const noexcept {
      return bytes <= owner_.small_bytes_;
    }
    /// The first round of a call that moves data. Throws on all ranks unless their signatures are
    /// equal. Then `contribution_of` has the `own` of any rank that gave one, until the next step.
    void open(Bytes own = {}, bool anyone_contributes = false);
    [[nodiscard]] const std::byte* contribution_of(int rank) const {
      return owner_.opens_in_scratch_ ? owner_.scratch_.of(rank).small()
                                      : reinterpret_cast<const std::byte*>(entry_of(rank).data());
    }

    [[nodiscard]] ShmScratch& scratch() const noexcept { return owner_.scratch_; }
    /// A call's first step among this node's members alone, of which there are several: publishes
    /// `own` in `scratch()`. False, on all that are in it, if their calls or ids differ. A round
    /// with that id must follow.
    bool open_on_node(Bytes own, std::uint32_t id);
    /// Publishes this rank's buffer in `scratch()`, and waits for its node's other members.
    void step();

    /// For a wait inside this call.
    [[nodiscard]] Wait waiting(bool handles_requests = true) const noexcept;

   private:
    bool take_round(const BarrierValue& value);

    Collectives& owner_;
    CallSignature signature_;
    bool all_inside_ = false;
  };

  /// The zero-filled memory that the members on one node must share.
  static std::size_t shared_bytes(int size, std::size_t members_on_node) {
    return ShmScratch::shared_bytes(members_on_node) + 2 * barrier_bytes(size, members_on_node);
  }

  Collectives(AmSender& am_sender, StepRouter& router, const Membership& members, std::uint64_t key,
              std::string name, std::byte* shared);

  [[nodiscard]] ProgressEngine& engine() const noexcept { return engine_; }
  [[nodiscard]] const Membership& members() const noexcept { return members_; }
  [[nodiscard]] std::uint64_t key() const noexcept { return key_; }
  /// `Losses::epoch` when the team was made.
  [[nodiscard]] std::uint64_t epoch() const noexcept { return epoch_; }
  /// What made the team, in the same words on all members: `the job`, `the team of host 2`.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] telemetry::Route route() const noexcept { return route_; }
  /// Every rank as a node of its own.
  const Placement& flat_placement();
  /// Numbers the team's non-blocking calls. Needs the engine's lock.
  std::uint64_t count_async_call() noexcept { return ++async_calls_; }
  /// The non-blocking barriers have rounds of their own. Both need the engine's lock.
  DisseminationBarrier& async_barrier() noexcept { return async_barrier_; }
  std::uint64_t count_async_barrier() noexcept {
    barriers_passed_.add(1);
    return ++async_barriers_;
  }
  /// Counts this rank's calls, from 1.
  [[nodiscard]] std::uint64_t number() const noexcept { return number_; }
  /// Takes back the last call, which was no call of the user's or never began.
  void uncount() noexcept { engine_.status().entered_number.set(--number_); }

  void notify(std::uint64_t value) {
    begin(Collective::kBarrier, State::kNotified);
    barrier_.arrive(value);
  }

  BarrierResult wait() {
    check_notified("barrier_wait");
    std::optional<std::uint64_t> value = barrier_.result();
    if (!value) {
      engine_.wait({.cause = telemetry::WaitCause::kBarrier, .subject = number_, .detail = key_},
                   [&] { return (value = barrier_.result()).has_value(); });
    }
    return end_barrier(*value);
  }

  std::optional<BarrierResult> try_wait();

 private:
  enum class State { kIdle, kNotified, kInCall };

  static std::size_t barrier_bytes(int size, std::size_t members_on_node) {
    return round_up(DisseminationBarrier::shared_bytes(size, members_on_node), 128);
  }

  void begin(Collective call, State next) {
    engine_.check_team(key_);
    State found = state_.load(std::memory_order_acquire);
    if (found != State::kIdle ||
        (engine_.several_threads() && !state_.compare_exchange_strong(found, next))) [[unlikely]] {
      fail_busy(call, found);
    }
    state_.store(next, std::memory_order_relaxed);
    telemetry::StatusPage& status = engine_.status();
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
    const BarrierValue value = BarrierValue::unpack(bits);
    if (value.call != value.other_call) fail_mismatch({});
    return {value.mismatch, value.id};
  }

  BarrierValue run_round(const BarrierValue& value, const Wait& wait);
  Call::Offer first_offer(const std::optional<DisseminationBarrier::Entry>& own,
                          detail::FunctionRef<Totals(const Totals&)> all_reduce) const;
  /// One look for `drain_messages`. `counted` is carried from each to the next.
  [[nodiscard]] Totals messages_outstanding(std::optional<std::uint64_t>& counted) const;
  /// All ranks have learnt that their signatures differ, and now find out how.
  [[noreturn]] void fail_mismatch(const CallSignature& own);
  [[noreturn]] static void fail_busy(Collective call, State found);

  AmSender& am_sender_;
  ProgressEngine& engine_;
  const Membership& members_;
  std::uint64_t key_;
  std::uint64_t epoch_ = engine_.losses().epoch();
  std::string name_;
  telemetry::Route route_;
  telemetry::Counter& barriers_passed_;
  ShmScratch scratch_;
  DisseminationBarrier barrier_;
  DisseminationBarrier async_barrier_;
  /// Where all members share memory, one step of `scratch_` is a call's first round.
  bool opens_in_scratch_;
  std::size_t small_bytes_;
  std::uint64_t number_ = 0;
  std::uint64_t async_calls_ = 0;
  std::uint64_t async_barriers_ = 0;
  std::optional<Placement> flat_;
  std::atomic<State> state_ = State::kIdle;
};

}  // namespace farside
