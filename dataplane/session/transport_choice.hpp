#pragma once

#include <cstdint>

#include "transport/transport.hpp"

namespace farside {

/// Which transport a session dials next.
///
/// Over a misconfigured fabric a dial simply gets no answer, as it would from a rank that is
/// stopped. So after one such dial the next goes over TCP, only to see whether the peer answers
/// there. If it does and the fabric then fails once more, the fabric is at fault.
class TransportChoice {
 public:
  /// For that last dial. Thousands of ranks that connect at once can take seconds.
  static constexpr std::uint64_t kLastChanceNs = 4'000'000'000;

  /// `tcp` is null if there is no choice.
  TransportChoice(Transport& preferred, Transport* tcp) : preferred_(&preferred), tcp_(tcp) {}

  [[nodiscard]] Transport& preferred() const noexcept { return *preferred_; }
  /// The one for frames.
  [[nodiscard]] Transport& current() const noexcept { return fell_back() ? *tcp_ : *preferred_; }
  [[nodiscard]] Transport& to_dial() const noexcept { return probing() ? *tcp_ : current(); }

  [[nodiscard]] bool probing() const noexcept { return step_ == Step::kProbe; }
  [[nodiscard]] bool on_last_chance() const noexcept { return step_ == Step::kLastChance; }
  [[nodiscard]] bool fell_back() const noexcept { return step_ == Step::kFallback; }

  /// True if that shows the fabric to be at fault.
  bool note_failed_dial() noexcept {
    if (tcp_ == nullptr || fell_back()) return false;
    const bool at_fault = on_last_chance();
    step_ = step_ == Step::kFirst ? Step::kProbe : Step::kFirst;
    return at_fault;
  }
  void note_answered_probe() noexcept { step_ = Step::kLastChance; }
  /// The session has a link of this kind that works.
  void settle_on(TransportKind kind) noexcept {
    step_ = tcp_ != nullptr && kind != preferred_->kind() ? Step::kFallback : Step::kFirst;
  }

 private:
  enum class Step : std::uint8_t { kFirst, kProbe, kLastChance, kFallback };

  Transport* preferred_;
  Transport* tcp_;
  Step step_ = Step::kFirst;
};

}  // namespace farside
