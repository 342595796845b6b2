#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace farside::detail {

enum class AtomicOp : std::uint8_t { kLoad, kSwap, kAdd, kAnd, kOr, kXor, kCompareSwap };

/// Returns the earlier value. Callers on the word's host and the servers of callers on other hosts
/// all run this, so they are atomic against each other.
template <class Word>
[[gnu::always_inline]] inline Word apply_atomic(AtomicOp op, std::byte* address, Word operand,
                                                Word expected) noexcept {
  const std::atomic_ref<Word> word(*reinterpret_cast<Word*>(address));
  switch (op) {
    case AtomicOp::kLoad: return word.load();
    case AtomicOp::kSwap: return word.exchange(operand);
    case AtomicOp::kAdd: return word.fetch_add(operand);
    case AtomicOp::kAnd: return word.fetch_and(operand);
    case AtomicOp::kOr: return word.fetch_or(operand);
    case AtomicOp::kXor: return word.fetch_xor(operand);
    case AtomicOp::kCompareSwap: word.compare_exchange_strong(expected, operand); break;
  }
  return expected;
}

/// An atomic operation on a word of 4 or 8 bytes.
struct AtomicCall {
  std::uint64_t operand = 0;
  std::uint64_t expected = 0;
  AtomicOp op = AtomicOp::kLoad;
  std::uint8_t width = 0;
};

}  // namespace farside::detail
