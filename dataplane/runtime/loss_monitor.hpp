#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "progress/engine.hpp"

namespace farside {

struct Runtime;

/// Brings each loss, revocation and replacement to the parts of a rank that it concerns, and
/// decides which waits it ends.
class LossMonitor final : public ProgressEngine::LossHandler {
 public:
  explicit LossMonitor(Runtime& runtime);

  void catch_up() override;
  [[nodiscard]] std::optional<Losses::Trouble> trouble_of(std::uint64_t team) override;
  [[nodiscard]] std::optional<Error> obstacle_to(const Wait& wait) override;
  void settle() override;

  /// Takes in the hosts that a `regrow` has admitted in `epoch`. False if there are none.
  bool admit(std::uint64_t epoch);

 private:
  [[nodiscard]] std::optional<Error> unacknowledged_revocation();

  Runtime& runtime_;
  Losses& losses_;
  /// The log's, at the last `catch_up`.
  std::atomic<std::uint64_t> version_ = 0;
};

}  // namespace farside
