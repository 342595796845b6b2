#include "launcher/interruption.hpp"

#include <poll.h>

#include <cstring>

#include "base/failure.hpp"

namespace farside::services {
namespace {

/// For ranks that save their state. It ends before Slurm's default KillWait.
constexpr std::chrono::seconds kSlurmGrace{25};
/// Slurm sends SIGCONT to all of a step's processes, and then SIGTERM to one after the other.
constexpr std::chrono::milliseconds kContinueToTerm{300};

}  // namespace

Interruption::Interruption(bool in_slurm) : in_slurm_(in_slurm) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

std::optional<v1::Outcome> Interruption::outcome() {
  const TimePoint now = Clock::now();
  while (signals_.pending()) {
    const auto number = static_cast<int>(signals_.next().ssi_signo);
    if (number == SIGCONT) {
      term_expected_until_ = now + kContinueToTerm;
      continue;
    }
    grace_end_ = now + kSlurmGrace;
    outcome_ = make_outcome(v1::CAUSE_INTERRUPTED,
                            concat("the job on ", host_name(), " was stopped by signal ", number,
                                   " (", strsignal(number), ')'),
                            128 + number);
  }
  return in_slurm_ && now >= grace_end_ ? std::nullopt : outcome_;
}

std::optional<v1::Outcome> Interruption::outcome_for_loss() {
  if (!outcome() && in_slurm_ && Clock::now() < term_expected_until_) {
    pollfd signal{fd(), POLLIN};
    poll(&signal, 1, kContinueToTerm.count());
  }
  return outcome();
}

Duration Interruption::grace_left(const v1::Outcome& ending) {
  const v1::Cause cause = ending.cause();
  if (!in_slurm_ || cause == v1::CAUSE_EXIT || cause == v1::CAUSE_ABORTED) return {};
  if (outcome()) return grace_end_ - Clock::now();
  // Another node has had its signal first.
  return cause == v1::CAUSE_INTERRUPTED ? kSlurmGrace : Duration();
}

}  // namespace farside::services
