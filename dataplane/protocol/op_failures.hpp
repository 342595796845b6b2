#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "protocol/records.hpp"

namespace farside {

/// Numbers the operations on one peer, from 1.
using SeqNo = std::uint64_t;

/// The statuses of those operations on one peer that have failed. An operation that nobody waits
/// for has its failure reported by the next flush.
class OpFailures {
 public:
  /// A status is kept for as long as the connection, since a `Request` may be asked again. A peer
  /// that causes more than this many is closed.
  static constexpr std::size_t kMaxFailures = 1024;

  /// False as long as every operation has succeeded. It needs no lock: the store comes before the
  /// release that completes the operation.
  [[nodiscard]] bool any() const noexcept { return any_.load(std::memory_order_relaxed); }

  /// The status of an operation that is complete; empty for success.
  std::optional<Error> take(SeqNo seq) {
    if (const auto found = failed_.find(seq); found != failed_.end()) {
      found->second.reported = true;
      return found->second.error;
    }
    return seq >= first_lost_ ? lost_ : std::nullopt;
  }

  /// The status of a flush: that of the first operation up to it whose failure is unreported.
  std::optional<Error> take_up_to(SeqNo seq) {
    const auto found = std::find_if(failed_.begin(), failed_.end(), is_unreported);
    return take(found != failed_.end() && found->first < seq ? found->first : seq);
  }

  [[nodiscard]] bool has_unreported() const noexcept {
    return any() &&
           (lost_ || rejected_ || std::any_of(failed_.begin(), failed_.end(), is_unreported));
  }

  /// Whether the peer has served a record of the operation before the one that it refused.
  [[nodiscard]] bool was_applied_in_part(SeqNo seq) const {
    const auto found = failed_.find(seq);
    return found != failed_.end() && found->second.applied_in_part;
  }
  /// For an owner that will not ask about the operation again.
  void forget(SeqNo seq) { failed_.erase(seq); }

  /// The first error of an operation counts.
  void add(SeqNo seq, const Error& error, bool applied_in_part) {
    if (failed_.size() == kMaxFailures) fail_malformed("more errors than any peer has cause for");
    failed_.try_emplace(seq, Failure{error, applied_in_part});
    any_.store(true, std::memory_order_relaxed);
  }

  /// The peer has rejected a write that asked for no response. `assign_rejected` gives the error to
  /// the next operation that confirms writes.
  void add_rejected(const Error& error) {
    if (!rejected_) rejected_ = error;
    any_.store(true, std::memory_order_relaxed);
  }
  [[nodiscard]] bool has_rejected() const noexcept { return rejected_.has_value(); }
  void assign_rejected(SeqNo seq, bool applied_in_part) {
    add(seq, *std::exchange(rejected_, std::nullopt), applied_in_part);
  }

  /// Fails operation `first` and all later ones.
  void add_from(SeqNo first, const Error& error) {
    first_lost_ = first;
    lost_ = error;
    any_.store(true, std::memory_order_relaxed);
  }
  void replace_loss(const Error& error) { lost_ = error; }

 private:
  struct Failure {
    Error error;
    bool applied_in_part;
    bool reported = false;
  };
  static bool is_unreported(const std::pair<const SeqNo, Failure>& entry) {
    return !entry.second.reported;
  }

  std::atomic<bool> any_ = false;
  std::map<SeqNo, Failure> failed_;
  std::optional<Error> rejected_;
  SeqNo first_lost_ = UINT64_MAX;
  std::optional<Error> lost_;
};

}  // namespace farside
