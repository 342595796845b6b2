#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "transport/envelope.hpp"
#include "transport/shm/cell_queue.hpp"

namespace farside::shm {

/// The start of a record in a ring. The ready flag shares the message's first cache line, so a
/// small message costs one transfer between cores.
struct alignas(kCacheLine) Slot {
  static constexpr std::size_t kBodyOffset = 16;
  /// What fits a single slot.
  static constexpr std::size_t kBodyBytes = kCacheLine - kBodyOffset;

  /// In its low half, `stamp_for` the record's position once it is complete; in its high half, the
  /// cell that holds a body too large for the ring, or 0. The writer's release pairs with the
  /// reader's acquire.
  std::atomic<std::uint64_t> stamp;
  Envelope envelope;

  [[nodiscard]] CellLink cell() const noexcept {
    return static_cast<CellLink>(stamp.load(std::memory_order_relaxed) >> 32);
  }
  std::byte* body() noexcept { return reinterpret_cast<std::byte*>(this) + kBodyOffset; }

  /// Never 0, and different from one lap to the next.
  static constexpr std::uint32_t stamp_for(std::uint32_t position) { return position * 2 + 1; }
  static constexpr std::uint32_t count_for(std::size_t body_bytes) {
    return static_cast<std::uint32_t>((kBodyOffset + body_bytes + kCacheLine - 1) / kCacheLine);
  }
};

/// Records of one or more slots, from one producer to one consumer. Positions wrap at 2^32.
struct Ring {
  static constexpr std::uint32_t kSlots = 512;
  static constexpr std::size_t kMaxBodyBytes = 1024 + 64;
  /// The consumer tells its position after this many slots, so the line seldom moves.
  static constexpr std::uint32_t kCreditStep = kSlots / 4;

  /// The consumer's release pairs with the producer's acquire before it overwrites slots.
  alignas(128) std::atomic<std::uint32_t> consumed;
  /// A record that begins near the end runs on into the spare slots, and so is never split.
  alignas(128) std::array<Slot, kSlots + Slot::count_for(kMaxBodyBytes)> slots;

  Slot& at(std::uint32_t position) noexcept { return slots[position % kSlots]; }
};

/// The producer's private end of a ring.
class RingWriter {
 public:
  RingWriter() = default;
  explicit RingWriter(Ring& ring) noexcept
      : ring_(&ring), position_(ring.consumed.load(std::memory_order_acquire)), limit_(position_) {}

  explicit operator bool() const noexcept { return ring_ != nullptr; }
  [[nodiscard]] std::uint32_t position() const noexcept { return position_; }

  /// The start of `count` free slots, or null, as it always is without a ring.
  Slot* reserve(std::uint32_t count) noexcept {
    if (limit_ - position_ < count) [[unlikely]] {
      if (ring_ == nullptr) return nullptr;
      limit_ = ring_->consumed.load(std::memory_order_acquire) + Ring::kSlots;
      if (limit_ - position_ < count) return nullptr;
    }
    return &ring_->at(position_);
  }

  void publish(Slot& slot, std::uint32_t count, Envelope envelope, CellLink cell) noexcept {
    const std::uint32_t position = position_;
    position_ = position + count;
    // As one word, not field by field.
    const std::uint64_t word = envelope.word();
    std::memcpy(static_cast<void*>(&slot.envelope), &word, sizeof word);
    slot.stamp.store(std::uint64_t{cell} << 32 | Slot::stamp_for(position),
                     std::memory_order_release);
    if ((position ^ position_) >= kClaimedSlots) [[unlikely]]
      claim_ahead();
  }

 private:
  static constexpr std::uint32_t kClaimedSlots = 32;

  /// Takes the coming slots' cache lines back from the consumer all at once, where messages would
  /// fetch a few at a time. A prefetch does not do that for a line that both cores hold.
  void claim_ahead() noexcept {
    limit_ = ring_->consumed.load(std::memory_order_acquire) + Ring::kSlots;
    // The consumer may be watching the next slot.
    for (std::uint32_t ahead = 1; ahead <= kClaimedSlots && ahead < limit_ - position_; ++ahead) {
      ring_->at(position_ + ahead).stamp.store(0, std::memory_order_relaxed);
    }
  }

  Ring* ring_ = nullptr;
  std::uint32_t position_ = 0;
  std::uint32_t limit_ = 0;
};

/// The consumer's private end of a ring.
class RingReader {
 public:
  RingReader() = default;
  explicit RingReader(Ring& ring) noexcept
      : ring_(&ring), position_(ring.consumed.load(std::memory_order_relaxed)), told_(position_) {}

  [[nodiscard]] Slot* front() const noexcept {
    Slot& slot = ring_->at(position_);
    const auto stamp = static_cast<std::uint32_t>(slot.stamp.load(std::memory_order_acquire));
    return stamp == Slot::stamp_for(position_) ? &slot : nullptr;
  }

  /// Drops the front record, of `count` slots. True if the producer has been given more room.
  bool pop(std::uint32_t count) noexcept {
    // In a later lap a record may begin where this one had payload, which could pass for a stamp.
    for (std::uint32_t slot = 1; slot < count; ++slot) {
      ring_->at(position_ + slot).stamp.store(0, std::memory_order_relaxed);
    }
    position_ += count;
    if (position_ - told_ < Ring::kCreditStep) return false;
    tell_position();
    return true;
  }

  void tell_position() noexcept {
    told_ = position_;
    ring_->consumed.store(position_, std::memory_order_release);
  }

 private:
  Ring* ring_ = nullptr;
  std::uint32_t position_ = 0;
  std::uint32_t told_ = 0;
};

}  // namespace farside::shm
