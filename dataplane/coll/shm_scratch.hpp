#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/mapping.hpp"

namespace farside {

/// Where the members of a team that share memory pass each other data. They go in steps: each fills
/// its buffer and publishes, and once all have, each may read any buffer until it publishes again.
/// Two sets of buffers take turns, so the next can be filled while the last is read.
///
/// Members are known by their number on the node.
class ShmScratch {
 public:
  static constexpr std::size_t kChunkBytes = 128 * 1024;

  struct alignas(128) Buffer {
    /// The owner's release pairs with the others' acquire.
    std::atomic<std::uint64_t> step;
    std::uint64_t value;
    /// Data of a few words goes here, in the flag's cache line, and may run on into `chunk`.
    std::array<std::byte, kCacheLine - 16> head;
    std::array<std::byte, kChunkBytes> chunk;

    std::byte* small() noexcept { return reinterpret_cast<std::byte*>(this) + 16; }
  };

  /// The zero-filled memory that the members must share.
  static constexpr std::size_t shared_bytes(std::size_t members) {
    return members == 1 ? 0 : 2 * members * sizeof(Buffer);
  }

  ShmScratch(std::byte* shared, int members, int self) noexcept
      : buffers_(reinterpret_cast<Buffer*>(shared)), members_(members), self_(self) {}

  [[nodiscard]] int members() const noexcept { return members_; }
  /// This rank's buffer for the coming step.
  [[nodiscard]] Buffer& next() const noexcept { return at(self_, step_ + 1); }
  /// A member's buffer in the step that this rank published last.
  [[nodiscard]] Buffer& of(int member) const noexcept { return at(member, step_); }

  void publish(std::uint64_t value) noexcept {
    Buffer& own = at(self_, ++step_);
    own.value = value;
    own.step.store(step_, std::memory_order_release);
    seen_ = 0;
  }

  [[nodiscard]] bool all_published() noexcept {
    while (seen_ != members_ &&
           (seen_ == self_ || of(seen_).step.load(std::memory_order_acquire) == step_)) {
      ++seen_;
    }
    return seen_ == members_;
  }

  /// Makes the members count alike again after some took a step that others did not. All call it
  /// with the same new number, after a round.
  void restart(std::uint64_t number) noexcept { step_ = number << 40; }

 private:
  [[nodiscard]] Buffer& at(int member, std::uint64_t step) const noexcept {
    return buffers_[2 * static_cast<std::size_t>(member) + step % 2];
  }

  Buffer* buffers_;
  int members_;
  int self_;
  int seen_ = 0;
  std::uint64_t step_ = 0;
};

}  // namespace farside
