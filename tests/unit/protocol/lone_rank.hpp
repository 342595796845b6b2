#pragma once

#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "memory/stripes.hpp"
#include "runtime/runtime.hpp"

namespace farside::test {

/// The values' bytes, end to end.
template <class... Values>
std::string packed(const Values&... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

/// As they travel.
std::string record(RecordKind kind, const std::string& descriptor, const std::string& data = "");
std::string message(RecordKind kind, int handler, std::string arguments, const std::string& payload,
                    bool is_long = false);

/// A real rank 0 of a job on two hosts, with one segment. Its agent is a thread that ends the job
/// when asked to, and the test speaks for rank 1.
class LoneRank {
 public:
  static constexpr std::uint64_t kSegment = detail::kSegmentSlots;
  static constexpr std::uint64_t kSegmentBytes = 4096;
  static constexpr std::uint64_t kKeptBytes = 1 << 20;

  LoneRank();
  ~LoneRank();

  Runtime& runtime() { return *runtime_; }
  std::span<std::byte> memory() { return memory_; }

  /// As if rank 1 had sent it. `receive` then has the rank poll.
  void deliver(Bytes frame);
  void receive(Bytes frame) {
    deliver(frame);
    runtime_->engine.poll();
  }
  void receive(const std::string& records) { receive(std::as_bytes(std::span(records))); }
  /// Why the rank has closed rank 1's connection. Empty if it has not.
  std::string expulsion();

  /// Whether rank 1 takes what is sent to it, and how many records of each kind it has taken.
  bool peer_reads = true;
  std::array<int, static_cast<std::size_t>(RecordKind::kCount)> sent{};

 private:
  /// On the heap, so that ASan guards both its ends.
  std::vector<std::byte> memory_ = std::vector<std::byte>(kSegmentBytes);
  alignas(kCacheLine) std::array<std::byte, stripe_table_bytes(kSegmentBytes)> stripes_{};
  std::thread agent_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace farside::test
