#include "base/exit_delay.hpp"

#include <poll.h>

#include <atomic>
#include <cstdint>

namespace farside {
namespace {

/// Odd while an `ExitDelay` exists.
std::atomic<std::uint64_t> exit_delay_steps = 0;

}  // namespace

ExitDelay::ExitDelay() { ++exit_delay_steps; }
ExitDelay::~ExitDelay() { ++exit_delay_steps; }

void ExitDelay::wait() {
  const std::uint64_t step = exit_delay_steps;
  if (step % 2 == 0) return;
  for (int ms = 0; ms < 3000 && exit_delay_steps == step; ++ms) poll(nullptr, 0, 1);
}

}  // namespace farside
