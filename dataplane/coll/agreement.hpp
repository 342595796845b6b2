#pragma once

#include <cstdint>
#include <farside/detail/function_ref.hpp>
#include <mutex>
#include <optional>
#include <set>

#include "coll/call_signature.hpp"
#include "progress/engine.hpp"

namespace farside {

/// The collective calls that no loss can break. Each rank gives its agent a vote, and the agents
/// put the total in their log, so all living ranks get the same result, and know the same losses by
/// then.
class Agreements {
 public:
  explicit Agreements(ProgressEngine& engine) : engine_(engine) {}

  /// Among the living members of the team with the key `vote.topic`, which was made in `epoch`.
  /// Members that make another `call`, or give other terms, get a mismatch. It runs handlers.
  bootstrap::Decided among(const Membership& members, std::uint64_t epoch, Collective call,
                           bootstrap::Vote vote);
  /// The same, but if the team loses a member or is revoked first, it throws on all members, and
  /// does not wait for those that never make the call.
  bootstrap::Decided among_whole(const Membership& members, std::uint64_t epoch, Collective call,
                                 bootstrap::Vote vote);
  /// As `among`, with all living ranks.
  bootstrap::Decided among_all(Collective call, bootstrap::Vote vote);

  /// Throws if `decided` is a mismatch.
  static void check_match(const bootstrap::Decided& decided, Collective call);

 private:
  void count_voters(const Membership& members, std::uint64_t epoch, bootstrap::Vote& vote) const;
  /// Empty once it `gives_up`. `team` is for the status page.
  std::optional<bootstrap::Decided> decide(Collective call, bootstrap::Vote vote,
                                           std::uint64_t team,
                                           detail::FunctionRef<bool()> gives_up);

  ProgressEngine& engine_;
  std::mutex mutex_;
  /// The topics on which a thread waits.
  std::set<std::uint64_t> open_;
};

}  // namespace farside
