#pragma once

#include <cstdint>
#include <farside/detail/fast_path.hpp>

#pragma GCC visibility push(default)
namespace farside {

/// Names a lock that lives on one rank and that any rank can take, without that rank's part in it.
/// It owns nothing and means the same on every rank. Works with `std::lock_guard`.
///
/// Waiters get it in the order in which they asked, sleep meanwhile, and run handlers. In a job
/// with several threads a thread holds it, otherwise the rank.
class Mutex {
 public:
  /// The most mutexes of one `Mutexes` that a rank can hold or wait for at once.
  static constexpr std::uint32_t kMaxHeld = 4096;

  Mutex() = default;
  Mutex(std::uint64_t key, int rank, std::uint64_t index) noexcept
      : key_(key), index_(index), rank_(rank) {}

  /// Throws if the caller holds it already.
  void lock() const;
  /// False if another holds it or waits for it. Throws if the caller holds it.
  [[nodiscard]] bool try_lock() const;
  /// Flushes first, so the next holder sees every write made under it. Throws unless the caller
  /// holds it. Once the job has failed it does nothing.
  void unlock() const;

  [[nodiscard]] std::uint64_t key() const noexcept { return key_; }
  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] std::uint64_t index() const noexcept { return index_; }
  bool operator==(const Mutex&) const = default;

 private:
  std::uint64_t key_ = 0;
  std::uint64_t index_ = 0;
  int rank_ = 0;
};

/// A handle to the mutexes that `Team::allocate_mutexes` has made. It owns nothing, and takes that
/// team's ranks.
class Mutexes {
 public:
  Mutexes() = default;
  explicit Mutexes(std::uint64_t key) noexcept : key_(key) {}

  /// It is checked when it is used.
  [[nodiscard]] Mutex at(int rank, std::uint64_t index = 0) const {
    return {key_, detail::job_rank_in(key_, rank), index};
  }
  /// How many live on `rank`.
  [[nodiscard]] std::uint64_t size(int rank) const;

  [[nodiscard]] std::uint64_t key() const noexcept { return key_; }

 private:
  std::uint64_t key_ = 0;
};

}  // namespace farside
#pragma GCC visibility pop
