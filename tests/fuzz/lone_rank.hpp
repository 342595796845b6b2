#pragma once

#include <thread>
#include <vector>

#include "job/runtime.hpp"
#include "memory/stripes.hpp"

namespace farside::fuzz {

/// A real rank 0 of a job on two hosts, with one segment. Its agent is a thread that ends the job
/// when asked to, and what it sends to rank 1 goes nowhere.
class LoneRank {
 public:
  static constexpr std::uint64_t kSegment = detail::kSegmentSlots;
  static constexpr std::uint64_t kSegmentBytes = 4096;
  static constexpr std::uint64_t kJobKey = 7;

  LoneRank();
  ~LoneRank();

  Runtime& runtime() { return *runtime_; }
  std::span<std::byte> memory() { return memory_; }

  /// As if the wire had brought it.
  void receive(Bytes head, Bytes body);

 private:
  /// On the heap, so that ASan guards both its ends.
  std::vector<std::byte> memory_ = std::vector<std::byte>(kSegmentBytes);
  alignas(kCacheLine) std::array<std::byte, stripe_table_bytes(kSegmentBytes)> stripes_{};
  WireListener* listener_ = nullptr;
  std::thread agent_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace farside::fuzz
