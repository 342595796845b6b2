#pragma once

#include <atomic>
#include <cstdint>
#include <farside/packet.hpp>
#include <mutex>
#include <utility>
#include <vector>

#include "base/failure.hpp"

namespace farside {

/// Clients' tagged messages, on their way from the thread that serves clients to the application's.
/// They have a limit of their own, past which the client is refused and the job is not failed.
class ClientInbox {
 public:
  struct Message {
    Opcode opcode;
    std::uint32_t word_count;
    /// The words and then the data.
    std::vector<std::byte> contents;
  };

  /// It counts against the limit until `release`.
  void add(Message message) {
    const std::lock_guard held(mutex_);
    if (unexpected_bytes_ + cost_of(message.contents.size()) > kMaxKeptBytes) {
      fail(ErrorCode::kExhausted, "guests' messages that this rank has not received take ",
           format_bytes(kMaxKeptBytes), ", which is the limit");
    }
    unexpected_bytes_ += cost_of(message.contents.size());
    messages_.push_back(std::move(message));
    waiting_.store(true, std::memory_order_relaxed);
  }

  [[nodiscard]] bool waiting() const noexcept { return waiting_.load(std::memory_order_relaxed); }

  std::vector<Message> take() {
    const std::lock_guard held(mutex_);
    waiting_.store(false, std::memory_order_relaxed);
    return std::exchange(messages_, {});
  }

  void release(const Packet& received) noexcept {
    unexpected_bytes_ -= cost_of(received.words().size_bytes() + received.size());
  }

 private:
  static constexpr std::uint64_t kMaxKeptBytes = 4 << 20;
  static constexpr std::uint64_t cost_of(std::uint64_t bytes) { return bytes + 512; }

  std::atomic<bool> waiting_ = false;
  std::atomic<std::uint64_t> unexpected_bytes_ = 0;
  std::mutex mutex_;
  std::vector<Message> messages_;
};

}  // namespace farside
