#pragma once

#include <atomic>
#include <cstdint>

namespace farside::detail {

/// A number in shared memory that one process writes and another reads. Zeroed memory is a zero.
class Counter {
 public:
  /// Costs a plain load and store, so only one thread at a time may call it.
  void add(std::uint64_t amount) noexcept { set(get() + amount); }
  /// Returns the earlier value.
  std::uint64_t add_concurrently(std::uint64_t amount) noexcept {
    return value_.fetch_add(amount, std::memory_order_relaxed);
  }
  void set(std::uint64_t value) noexcept { value_.store(value, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const noexcept {
    return value_.load(std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> value_{0};
};

/// The operations of one kind that a rank has started over one transport.
struct Traffic {
  Counter operations;
  Counter bytes;

  void count(std::uint64_t size) noexcept {
    operations.add(1);
    bytes.add(size);
  }
  void count_concurrently(std::uint64_t size) noexcept {
    operations.add_concurrently(1);
    bytes.add_concurrently(size);
  }
};

}  // namespace farside::detail
