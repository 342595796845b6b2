#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <farside/detail/friends.hpp>
#include <memory>
#include <span>

#pragma GCC visibility push(default)
namespace farside {

using Opcode = std::uint32_t;

/// What a probe learns about a tagged message.
class PacketInfo {
 public:
  [[nodiscard]] Opcode opcode() const noexcept { return static_cast<Opcode>(tag_); }
  [[nodiscard]] int sender() const noexcept { return sender_; }
  [[nodiscard]] std::size_t word_count() const noexcept { return word_count_; }
  /// The bytes of its data, without the words.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 protected:
  friend class TagMatcher;
  friend class PacketStore;

  std::uint64_t tag_ = 0;
  std::uint64_t size_ = 0;
  int sender_ = 0;
  std::uint32_t word_count_ = 0;
};

/// A tagged message that has been received. It owns its words and data, and outlives the job.
class Packet : public PacketInfo {
 public:
  [[nodiscard]] std::span<const std::uint64_t> words() const noexcept {
    return {reinterpret_cast<const std::uint64_t*>(data().data()) - word_count_, word_count_};
  }
  /// Aligned to 16 bytes.
  [[nodiscard]] std::span<const std::byte> data() const noexcept {
    return {(large_ ? large_.get() : small_.data()) + data_offset(), size_};
  }

 private:
  friend class TagMatcher;

  [[nodiscard]] std::size_t data_offset() const noexcept {
    return (std::size_t{word_count_} + 1) / 2 * 16;
  }

  std::unique_ptr<std::byte[]> large_;
  alignas(16) std::array<std::byte, 48> small_;
};

}  // namespace farside
#pragma GCC visibility pop
