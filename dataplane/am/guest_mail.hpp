#pragma once

#include <atomic>
#include <cstdint>
#include <farside/packet.hpp>
#include <mutex>
#include <utility>
#include <vector>

#include "base/failure.hpp"

namespace farside {

/// Guests' tagged messages, on their way from the thread that serves guests to the application's.
/// They have a limit of their own, past which the guest is refused and the job is not failed.
class GuestMail {
 public:
  struct Letter {
    Opcode opcode;
    std::uint32_t word_count;
    /// The words and then the data.
    std::vector<std::byte> contents;
  };

  /// It counts against the limit until `release`.
  void add(Letter letter) {
    const std::lock_guard held(mutex_);
    if (kept_bytes_ + cost_of(letter.contents.size()) > kMaxKeptBytes) {
      fail(ErrorCode::kExhausted, "guests' messages that this rank has not received take ",
           format_bytes(kMaxKeptBytes), ", which is the limit");
    }
    kept_bytes_ += cost_of(letter.contents.size());
    letters_.push_back(std::move(letter));
    waiting_.store(true, std::memory_order_relaxed);
  }

  [[nodiscard]] bool waiting() const noexcept { return waiting_.load(std::memory_order_relaxed); }

  std::vector<Letter> take() {
    const std::lock_guard held(mutex_);
    waiting_.store(false, std::memory_order_relaxed);
    return std::exchange(letters_, {});
  }

  void release(const Packet& received) noexcept {
    kept_bytes_ -= cost_of(received.words().size_bytes() + received.size());
  }

 private:
  static constexpr std::uint64_t kMaxKeptBytes = 4 << 20;
  static constexpr std::uint64_t cost_of(std::uint64_t bytes) { return bytes + 512; }

  std::atomic<bool> waiting_ = false;
  std::atomic<std::uint64_t> kept_bytes_ = 0;
  std::mutex mutex_;
  std::vector<Letter> letters_;
};

}  // namespace farside
