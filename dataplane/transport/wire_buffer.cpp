#include "transport/wire_buffer.hpp"

#include <array>
#include <bit>
#include <mutex>
#include <new>

#include "base/bytes.hpp"

namespace farside {
namespace {

/// A block holds a power of two, and this much more for headers.
constexpr std::size_t kSlack = 64;
/// Below this malloc keeps memory in caches of its own.
constexpr std::size_t kLeastPooled = 512;
constexpr std::size_t kMaxSpareBytes = 8 << 20;
constexpr std::align_val_t kBlockAlignment{64};

struct Pool {
  std::mutex mutex;
  /// By the block's power of two. Each block begins with the address of the next.
  std::array<std::byte*, 20> spare{};
  std::size_t spare_bytes = 0;
};
constinit Pool pool;

std::size_t power_for(std::size_t bytes) {
  return std::bit_width(bytes + WireBuffer::kHeaderBytes - kSlack - 1);
}

std::byte* take_block(std::size_t power) {
  if (const std::lock_guard lock(pool.mutex); std::byte* block = pool.spare.at(power)) {
    pool.spare[power] = load<std::byte*>(block);
    pool.spare_bytes -= 1U << power;
    return block;
  }
  return static_cast<std::byte*>(operator new((1U << power) + kSlack, kBlockAlignment));
}

void give_back_block(std::byte* block, std::size_t power) {
  const std::lock_guard lock(pool.mutex);
  if (pool.spare_bytes >= kMaxSpareBytes) return operator delete(block, kBlockAlignment);
  copy_bytes(block, bytes_of(std::exchange(pool.spare[power], block)));
  pool.spare_bytes += 1U << power;
}

}  // namespace

WireBuffer::WireBuffer(std::size_t bytes)
    : memory_(bytes < kLeastPooled ? static_cast<std::byte*>(operator new(kHeaderBytes + bytes))
                                   : take_block(power_for(bytes))),
      bytes_(bytes) {}

WireBuffer::~WireBuffer() {
  bytes_ < kLeastPooled ? operator delete(memory_) : give_back_block(memory_, power_for(bytes_));
}

}  // namespace farside
