#pragma once

#include <atomic>
#include <cstdint>
#include <farside/error.hpp>
#include <optional>
#include <span>
#include <vector>

#include "bootstrap/membership_log.hpp"
#include "topology/membership.hpp"

namespace farside {

/// Which ranks are lost, as this rank sees it. A loss counts as soon as the agent has told of it; a
/// replacement only once this rank's own `regrow` has admitted it. Thread-safe.
class Losses {
 public:
  /// Why a team's collective calls fail, and since which epoch.
  struct Trouble {
    Error error;
    std::uint64_t epoch;
  };

  /// The epoch of the host's team, whose members are never lost to each other.
  static constexpr std::uint64_t kOwnHost = UINT64_MAX;

  /// `replaces` is as in `bootstrap::Welcome`.
  Losses(const bootstrap::MembershipLog& log, const NodeMap& hosts, int rank,
         std::uint64_t replaces)
      : log_(log), hosts_(hosts), rank_(rank), replaces_(replaces) {}

  [[nodiscard]] const bootstrap::MembershipLog& log() const noexcept { return log_; }
  [[nodiscard]] int host_of(int rank) const noexcept { return hosts_.node_of(rank); }
  /// Ascending.
  [[nodiscard]] std::vector<int> ranks_on(std::span<const int> sorted_hosts) const;

  /// That of the last `regrow` which has admitted a host. A team keeps the one at its making.
  [[nodiscard]] std::uint64_t epoch() const noexcept { return epoch_.load(); }
  void advance_to(std::uint64_t epoch) noexcept { epoch_ = epoch; }
  [[nodiscard]] bool is_replacement() const noexcept { return replaces_ != 0; }
  [[nodiscard]] bool awaits_admission() const noexcept { return epoch() < replaces_; }

  /// The loss of the process that was `rank` in `epoch`.
  [[nodiscard]] std::optional<Error> of_rank(int rank, std::uint64_t epoch) const;
  /// The same for now. Until it is admitted, a replacement has one for every other host's rank.
  [[nodiscard]] std::optional<Error> of_rank(int rank) const;
  /// The earliest loss of a member, or the team's revocation if that came first.
  [[nodiscard]] std::optional<Trouble> of_team(const Membership& members, std::uint64_t key,
                                               std::uint64_t epoch) const;
  /// The ranks of `epoch` that were lost by `until`, ascending.
  [[nodiscard]] std::vector<int> lost_ranks(std::uint64_t epoch,
                                            std::uint64_t until = UINT64_MAX) const;

  /// The program knows of all that has happened up to and in this epoch.
  [[nodiscard]] std::uint64_t acknowledged() const noexcept { return acknowledged_.load(); }
  void acknowledge(std::uint64_t epoch) noexcept;
  /// The earliest loss after that.
  [[nodiscard]] std::optional<Error> unacknowledged() const;

 private:
  [[nodiscard]] Error error_for(int rank, const bootstrap::HostLost& loss) const;

  const bootstrap::MembershipLog& log_;
  const NodeMap& hosts_;
  int rank_;
  std::uint64_t replaces_;
  std::atomic<std::uint64_t> epoch_ = 0;
  std::atomic<std::uint64_t> acknowledged_ = 0;
};

}  // namespace farside
