#pragma once

#include <cstdint>
#include <memory>

#include "coll/collectives.hpp"
#include "memory/arena.hpp"
#include "memory/segment_table.hpp"

namespace farside {

/// The collective calls that make and release segments. They succeed or throw on all of a
/// team alike.
class Allocator {
 public:
  struct Parts {
    ProgressEngine& engine;
    Arena& arena;
    SegmentTable& segments;
    int ranks_on_host;
    /// Whether to register segments with the transport.
    bool rdma;
  };

  explicit Allocator(const Parts& parts) : parts_(parts) {}

  /// What the ranks of one allocation must agree on.
  struct Agreement {
    std::uint32_t id;
    /// Goes before " on another rank" in the error.
    std::string otherwise;
  };

  /// Returns the segment's key. It takes one round between nodes, and more only if the members'
  /// tables of segments differ or the program has handlers.
  std::uint64_t allocate(Collectives::Call& call, std::uint64_t bytes, const Agreement& agreement);
  /// This rank's operations on the segment must be complete. With `alone` it waits for no member.
  void free(std::uint64_t key, bool alone);

  [[nodiscard]] std::uint64_t local_limit() const;
  /// See `Job::local_pinned_limit`.
  [[nodiscard]] std::uint64_t local_pinned_limit() const;
  std::uint64_t limit(Collectives& team) const;

 private:
  Parts parts_;
};

}  // namespace farside
