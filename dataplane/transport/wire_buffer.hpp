#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace farside {

/// The bytes of one packet, with room before them for a transport's header.
class WireBuffer {
 public:
  static constexpr std::size_t kHeaderBytes = 8;
  /// 128 KiB, and room for what the layers above the transport add to that.
  static constexpr std::size_t kMaxBytes = 128 * 1024 + 56;

  /// Uninitialised. The memory comes from a pool that the process shares, since malloc would give
  /// it back to the system after each burst. Thread-safe.
  explicit WireBuffer(std::size_t bytes);
  WireBuffer(const WireBuffer&) = delete;
  WireBuffer& operator=(const WireBuffer&) = delete;
  ~WireBuffer();

  [[nodiscard]] std::span<std::byte> bytes() const noexcept {
    return with_header().subspan(kHeaderBytes);
  }
  [[nodiscard]] std::span<std::byte> with_header() const noexcept {
    return {memory_, kHeaderBytes + bytes_};
  }

 private:
  std::byte* memory_;
  std::size_t bytes_;
};

/// A sender keeps a packet until it is acknowledged, and a link until it has left.
using SharedBuffer = std::shared_ptr<WireBuffer>;

}  // namespace farside
