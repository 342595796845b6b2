#pragma once

#include "progress/backoff.hpp"

namespace farside {

/// For each `core::spin_poll` that has run no handler. Such a poll is no wait: between two of them
/// a program may compute.
void note_idle_poll(const WaitPolicy& policy);

}  // namespace farside
