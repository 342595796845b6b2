#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "transport/envelope.hpp"
#include "transport/shm/cell_queue.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/ring.hpp"

namespace farside::shm {

/// The sizes that cells come in, head included, and how many of each a rank has for a lane.
struct CellClass {
  std::size_t bytes;
  std::size_t count;
};
inline constexpr std::array<CellClass, 3> kCellClasses{
    {{128, 512}, {4096 + 128, 64}, {round_up(sizeof(Cell) + Envelope::kMaxBodyBytes, 128), 12}}};

/// A peer that takes no messages can hold a whole class. So that it holds up no other, these follow
/// the classes, and each peer may hold one.
inline constexpr CellClass kSpareCells{kCellClasses.back().bytes, 64};

constexpr std::size_t cell_pool_bytes() {
  std::size_t total = 0;
  for (const CellClass& size : kCellClasses) total += size.bytes * size.count;
  return total;
}

/// One rank's shared memory for one lane. Its size does not depend on the number of ranks.
///
/// Any rank can send through the queue. A sender that does so often takes one of the rings, and
/// gives it back when it has fallen idle. It says both through the queue, behind or ahead of the
/// messages that it sends there, which keeps the pair's order.
struct LaneMemory {
  static constexpr std::size_t kRings = 16;

  CellQueue queue;
  /// A bit for each ring that a sender has taken. The receiver's release, when it clears a bit,
  /// pairs with the next sender's acquire.
  alignas(128) std::atomic<std::uint32_t> rings_taken;
  std::array<Ring, kRings> rings;
  /// The cells that this rank sends in.
  alignas(128) std::array<std::byte, cell_pool_bytes()> cells;
  alignas(128) std::array<std::array<std::byte, kSpareCells.bytes>, kSpareCells.count> spare_cells;
};

/// One for each rank of a host, in a row. Pages are touched only as they are used.
struct alignas(4096) Mailbox {
  Doorbell doorbell;
  std::array<LaneMemory, kLanes> lanes;
};

}  // namespace farside::shm
