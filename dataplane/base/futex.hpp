#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace farside {

/// Sleeps while `word` holds `expected`, for at most `limit`. May return early. The futex is a
/// shared one, so the waker may be another process.
void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected,
                std::chrono::nanoseconds limit) noexcept;

void futex_wake_all(std::atomic<std::uint32_t>& word) noexcept;

}  // namespace farside
