#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

namespace farside {

/// An array that takes memory only around the elements that have been written.
template <class T>
class SparseTable {
 public:
  explicit SparseTable(std::size_t size) : blocks_(size / kBlockSize + 1) {}

  T& operator[](std::size_t index) {
    std::unique_ptr<Block>& block = blocks_[index / kBlockSize];
    if (!block) block = std::make_unique<Block>();
    return (*block)[index % kBlockSize];
  }
  /// May be null for an element that has never been written.
  [[nodiscard]] const T* find(std::size_t index) const noexcept {
    const Block* block = blocks_[index / kBlockSize].get();
    return block != nullptr ? &(*block)[index % kBlockSize] : nullptr;
  }

 private:
  static constexpr std::size_t kBlockSize = 128;
  using Block = std::array<T, kBlockSize>;

  std::vector<std::unique_ptr<Block>> blocks_;
};

}  // namespace farside
