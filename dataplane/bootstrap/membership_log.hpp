#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "bootstrap/gathered.hpp"
#include "bootstrap/messages.hpp"

namespace farside::bootstrap {

/// What a rank has been told of lost hosts, their replacements and revoked teams. Thread-safe.
///
/// A host's *incarnation* is the epoch in which it was admitted, or 0. A query's `epoch` picks the
/// incarnations that were the latest then.
class MembershipLog {
 public:
  void add(const HostLost& loss);
  void add(const HostAdmitted& admission, Gathered addresses);
  void add(const Revoke& revocation);

  /// Grows with each of those.
  [[nodiscard]] std::uint64_t version() const noexcept {
    return version_.load(std::memory_order_acquire);
  }

  [[nodiscard]] std::optional<HostLost> loss_of(int host, std::uint64_t epoch) const;
  /// The earliest first.
  [[nodiscard]] std::vector<HostLost> losses(std::uint64_t epoch) const;
  [[nodiscard]] std::uint64_t incarnation_of(int host, std::uint64_t epoch) const;
  /// What its ranks have given to the exchange of addresses. Null for incarnation 0.
  [[nodiscard]] const Gathered* addresses_of(int host, std::uint64_t epoch) const;
  /// The hosts that were admitted after `earlier`, up to and in `epoch`.
  [[nodiscard]] std::vector<int> admitted(std::uint64_t earlier, std::uint64_t epoch) const;

  /// The epoch in which the team was revoked.
  [[nodiscard]] std::optional<std::uint64_t> revocation_of(std::uint64_t team) const;
  [[nodiscard]] std::vector<std::uint64_t> revoked_after(std::uint64_t epoch) const;

 private:
  struct Incarnation {
    std::optional<HostLost> loss;
    std::optional<Gathered> addresses;
  };
  using Incarnations = std::map<std::uint64_t, Incarnation>;

  /// Null for a host to which nothing has happened.
  [[nodiscard]] const Incarnations::value_type* find(int host, std::uint64_t epoch) const;

  mutable std::mutex mutex_;
  std::atomic<std::uint64_t> version_ = 0;
  /// By host. Each has incarnation 0.
  std::map<int, Incarnations> hosts_;
  /// Epochs by team, and teams by epoch.
  std::map<std::uint64_t, std::uint64_t> revoked_;
  std::multimap<std::uint64_t, std::uint64_t> revocations_;
};

}  // namespace farside::bootstrap
