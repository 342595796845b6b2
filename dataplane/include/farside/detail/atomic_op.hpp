#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace farside::detail {

/// The `kFloat` ones take a word's bits as a float's or a double's.
enum class AtomicOp : std::uint8_t {
  kLoad,
  kSwap,
  kAdd,
  kAnd,
  kOr,
  kXor,
  kCompareSwap,
  kMultiply,
  kSignedMin,
  kSignedMax,
  kUnsignedMin,
  kUnsignedMax,
  kFloatAdd,
  kFloatMultiply,
  kFloatMin,
  kFloatMax,
};
inline constexpr AtomicOp kLastAtomicOp = AtomicOp::kFloatMax;

/// The new bits of a word, for the operations that a CPU has no instruction for.
template <class Bits>
[[gnu::always_inline]] inline Bits combine_bits(AtomicOp op, Bits word, Bits operand) noexcept {
  using Signed = std::make_signed_t<Bits>;
  using Float = std::conditional_t<sizeof(Bits) == sizeof(float), float, double>;
  const auto left = std::bit_cast<Float>(word);
  const auto right = std::bit_cast<Float>(operand);
  switch (op) {
    case AtomicOp::kMultiply: return word * operand;
    case AtomicOp::kSignedMin: return std::min<Signed>(word, operand);
    case AtomicOp::kSignedMax: return std::max<Signed>(word, operand);
    case AtomicOp::kUnsignedMin: return std::min(word, operand);
    case AtomicOp::kUnsignedMax: return std::max(word, operand);
    case AtomicOp::kFloatAdd: return std::bit_cast<Bits>(left + right);
    case AtomicOp::kFloatMultiply: return std::bit_cast<Bits>(left * right);
    case AtomicOp::kFloatMin: return right < left ? operand : word;
    default: return left < right ? operand : word;
  }
}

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
    case AtomicOp::kCompareSwap: word.compare_exchange_strong(expected, operand); return expected;
    default: break;
  }
  Word earlier = word.load(std::memory_order_relaxed);
  while (!word.compare_exchange_weak(
      earlier, static_cast<Word>(combine_bits<std::make_unsigned_t<Word>>(op, earlier, operand)))) {
  }
  return earlier;
}

/// An atomic operation on a word of 4 or 8 bytes.
struct AtomicCall {
  std::uint64_t operand = 0;
  std::uint64_t expected = 0;
  AtomicOp op = AtomicOp::kLoad;
  std::uint8_t width = 0;
};

}  // namespace farside::detail
