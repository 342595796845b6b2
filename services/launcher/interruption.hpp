#pragma once

#include <csignal>
#include <optional>

#include "common/outcome.hpp"
#include "common/time.hpp"
#include "daemon/signals.hpp"

namespace farside::services {

/// The signals that tell a spawned agent's job to stop. Slurm sends one to a step that is
/// cancelled, requeued or out of time, so a rank that goes then is not to blame.
class Interruption {
 public:
  /// Blocks all other signals, which are meant for the ranks. Create it before other threads exist.
  explicit Interruption(bool in_slurm);

  [[nodiscard]] int fd() const { return signals_.fd(); }

  /// Takes the signals that have come. Empty unless one to stop is among them; in Slurm also once
  /// its grace is over, since a job that outlives that has only been warned, as by `--signal`.
  std::optional<v1::Outcome> outcome();

  /// The same, for the moment at which a rank or a host has gone.
  std::optional<v1::Outcome> outcome_for_loss();

  /// How much longer the ranks may save their state, now that the job has ended with `ending`.
  Duration grace_left(const v1::Outcome& ending);

 private:
  bool in_slurm_;
  Signals signals_{SIGINT, SIGTERM, SIGHUP, SIGCONT};
  std::optional<v1::Outcome> outcome_;
  TimePoint grace_end_;
  TimePoint term_expected_until_;
};

}  // namespace farside::services
