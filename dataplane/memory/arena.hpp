#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/fd.hpp"
#include "base/mapping.hpp"
#include "base/resources.hpp"

namespace farside {

/// The one sparse memfd that a host's ranks share. Its start holds the runtime's own layouts;
/// segments are ranges behind that, so allocating one passes no descriptor and wakes no agent.
/// A range is never reused: a freed one becomes a hole.
class Arena {
 public:
  /// Every rank of the host gives the same `fixed_bytes`.
  Arena(Fd file, std::size_t fixed_bytes);

  /// Zero-filled at first, and aligned to a page.
  [[nodiscard]] std::byte* fixed() const noexcept { return start_.data() + kHeaderBytes; }

  [[nodiscard]] const Fd& file() const noexcept { return file_; }

  /// Memory that is neither in use nor promised to a segment whose pages are still untouched.
  [[nodiscard]] MemoryRoom room() const;

  /// Promises `bytes` of memory. Where there is not the room it returns false, and says in
  /// `room_left` how much there is.
  [[nodiscard]] bool reserve(std::uint64_t bytes, MemoryRoom& room_left);
  /// The offset of a new range, of whole pages.
  std::uint64_t take(std::uint64_t bytes) noexcept {
    return start_.size() + header_->bytes_handed_out.fetch_add(bytes);
  }
  void unreserve(std::uint64_t bytes) noexcept;

  [[nodiscard]] Mapping map(std::uint64_t offset, std::uint64_t bytes) const;
  /// Gives the range's pages back to the system.
  void discard(std::uint64_t offset, std::uint64_t bytes) const noexcept;

  /// The CPUs that the host's ranks have between them. Complete once all have made their `Arena`.
  [[nodiscard]] int cpu_count() const noexcept;
  [[nodiscard]] const Resources& resources() const noexcept { return resources_; }

 private:
  static constexpr std::size_t kHeaderBytes = 64 * 1024;
  static constexpr std::size_t kMaxCpus = 8192;

  struct Header {
    std::atomic<std::uint64_t> magic_and_version;
    std::atomic<std::uint64_t> bytes_handed_out;
    std::atomic<std::uint64_t> bytes_promised;
    std::array<std::atomic<std::uint64_t>, kMaxCpus / 64> cpus;
  };

  [[nodiscard]] MemoryRoom room_beyond(std::uint64_t promised) const;

  Fd file_;
  Mapping start_;
  Header* header_ = nullptr;
  Resources resources_;
};

/// Asks for the pages of `memory` to be on the calling thread's NUMA node, whoever touches them.
void prefer_own_numa_node(std::byte* memory, std::size_t bytes) noexcept;

}  // namespace farside
