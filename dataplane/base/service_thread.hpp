#pragma once

#include <functional>
#include <thread>

// Farside's own threads in a rank's process.
namespace farside {

/// Starts a thread that takes no signals, which are the application's. `what` is for the error.
std::thread start_service_thread(const char* what, std::function<void()> run);

/// For a thread that shares its core with an application that computes. A short time slice lets it
/// preempt that one as it wakes (Linux 6.12 and later; earlier schedulers favour a sleeper anyway).
void ask_for_short_slices();

}  // namespace farside
