#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "am/tag_matcher.hpp"
#include "coll/async_barriers.hpp"

namespace farside {

/// The collectives that do not block, on all of this rank's teams.
///
/// A broadcast or a reduction goes in passes up and down a binomial tree over the team's ranks, in
/// which a subtree's ranks are consecutive. The first pass compares the members' `CallSignature`s,
/// and has the data if that is small. Otherwise one more pass follows for each piece. So a member
/// that has not started the call gets one small message from each child, and no more.
class AsyncCollectives final : ProgressEngine::Background {
 public:
  static constexpr std::size_t kMaxUnderWay = 1024;

  AsyncCollectives(ProgressEngine& engine, TagMatcher& matcher)
      : engine_(engine), matcher_(matcher) {}

  struct Arguments {
    /// Each is empty at a member that gives or gets nothing.
    Bytes from;
    std::span<std::byte> to;
    /// Without it, only one member gives anything.
    std::optional<detail::Reduction> reduction = std::nullopt;
    std::shared_ptr<const void> keep = nullptr;

    [[nodiscard]] std::size_t bytes() const noexcept { return std::max(from.size(), to.size()); }
  };
  Request start(Collectives& team, const CallSignature& signature, Arguments arguments);
  Request start_barrier(Collectives& team);
  /// Before `team` is freed.
  void finish_barriers(const Collectives& team);

  /// Completes the team's calls with `error`. Needs the engine's lock.
  void fail_team(std::uint64_t team, const Error& error);

  /// Both throw if the members' calls have differed, or the call has failed.
  [[nodiscard]] bool test(std::uint64_t number, core::Polling polling);
  void wait(std::uint64_t number);
  // For the job's end, while no other thread is in a call.

  /// Over all ranks this adds up to 0 if all members have started each call, and agree on which
  /// were barriers.
  [[nodiscard]] std::uint64_t checksum() const noexcept { return checksum_; }
  /// Returns the error of the first call that has failed and was never asked about, if any has.
  std::exception_ptr wait_all();

 private:
  /// A call that this rank has started.
  struct Call {
    std::uint64_t team;
    /// Among the team's non-blocking calls.
    std::uint64_t number;
    /// That of its messages.
    std::uint64_t tag;
  };

  struct Operation {
    enum class Phase { kFromChildren, kToParent, kFromParent, kToChildren, kDone };

    Arguments arguments;
    CallSignature signature;
    Call call;
    /// The job's ranks. The root has no parent.
    std::optional<int> parent;
    std::vector<int> children;
    /// In a reduction with a root, the child whose subtree has that, or -1.
    int towards_root;
    TagMatcher::Allowance allowance;

    /// The present pass: its piece of `to`, and what this rank has of that so far.
    std::size_t offset = 0;
    std::size_t bytes = 0;
    std::vector<std::byte> partial = {};
    bool first_pass = true;
    bool mismatch = false;
    Phase phase = Phase::kFromChildren;
    std::size_t next_child = 0;

    void begin_pass(std::size_t at, std::size_t count);
  };

  /// Waits until another call may be under way, and counts that. The caller holds `held`.
  Call begin(Collectives& team, ProgressEngine::Lock& held, bool is_barrier);
  [[nodiscard]] bool is_under_way(std::uint64_t number) const {
    return barriers_.find(number) != nullptr || under_way_.contains(number);
  }
  /// 0 if none is under way.
  [[nodiscard]] std::uint64_t oldest() const;

  bool advance() override;
  /// Takes one step. False if that must wait.
  bool step(Operation& operation);
  bool send(Operation& operation, int rank);
  bool receive(Operation& operation, int rank);
  void await(std::uint64_t number);
  void check_status(std::uint64_t number);

  ProgressEngine& engine_;
  TagMatcher& matcher_;
  // These need the engine's lock.
  std::uint64_t started_ = 0;
  std::map<std::uint64_t, Operation> under_way_;
  AsyncBarriers barriers_;
  std::map<std::uint64_t, CallSignature> mismatched_;
  std::set<std::uint64_t> reported_;
  std::map<std::uint64_t, Error> failed_;
  std::uint64_t checksum_ = 0;
};

}  // namespace farside
