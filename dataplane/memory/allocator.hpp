#pragma once

#include <cstdint>
#include <memory>

#include "memory/arena.hpp"
#include "memory/segment_table.hpp"
#include "sync/collectives.hpp"

namespace farside {

/// The collective calls that make and release segments. They succeed or throw on all ranks alike.
class Allocator {
 public:
  struct Parts {
    Engine& engine;
    Collectives& collectives;
    Arena& arena;
    SegmentTable& segments;
    int ranks_on_host;
    /// Whether to register segments with the wire.
    bool native;
  };

  explicit Allocator(const Parts& parts) : parts_(parts), placement_(parts.engine.placement()) {}

  /// What the ranks of one allocation must agree on.
  struct Agreement {
    std::uint32_t id;
    /// Goes before " on another rank" in the error.
    std::string otherwise;
  };

  /// Returns the segment's key.
  std::uint64_t allocate(std::uint64_t bytes, const Agreement& agreement);
  /// This rank's operations on the segment must be complete.
  void free(std::uint64_t key);

  [[nodiscard]] std::uint64_t local_limit() const;
  std::uint64_t limit();

 private:
  std::vector<std::uint64_t> gather_sizes(Collectives::Call& call, std::uint64_t bytes,
                                          const Agreement& agreement);
  std::uint64_t reserve(Collectives::Call& call, std::uint64_t node_bytes);
  void map(SegmentRecord& record, std::uint64_t node_bytes) const;
  [[nodiscard]] bool leads() const { return placement_.local_index() == 0; }

  Parts parts_;
  const Placement& placement_;
  bool first_ = true;
};

}  // namespace farside
