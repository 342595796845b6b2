#pragma once

#include <cstdint>
#include <farside/detail/fast_path.hpp>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "base/mapping.hpp"
#include "memory/stripes.hpp"

namespace farside {

/// Set in a `Place::segment` that names registered memory. The rest counts its owner's
/// registrations. No slot of `detail::fast_path` ever has such a key.
inline constexpr std::uint64_t kRegistered = std::uint64_t{1} << 62;

constexpr bool is_registered(std::uint64_t key) { return (key & kRegistered) != 0; }

/// The memory of the program's own that this rank has registered. Any thread may use it.
class Registrations {
 public:
  /// The keys differ from those that another `generation` gives.
  explicit Registrations(std::uint64_t generation) : count_(generation % (1 << 30) << 32) {}

  /// Returns the key.
  std::uint64_t add(std::span<std::byte> memory, std::atomic<std::uint32_t>& doorbell);
  /// No thread may be using its window.
  void remove(std::uint64_t key);
  /// `action` is for the error where there is none.
  [[nodiscard]] const detail::Window& find(std::uint64_t key, const char* action) const;

 private:
  struct Entry {
    detail::Window window;
    Mapping stripe_table;
  };

  /// Guards these two. No other lock is taken under it.
  mutable std::mutex mutex_;
  std::map<std::uint64_t, Entry> entries_;
  std::uint64_t count_;
};

}  // namespace farside
