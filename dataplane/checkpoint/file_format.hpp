#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/fd.hpp"
#include "checkpoint/blocks.hpp"

// Version 1 of a checkpoint's file; docs/recovery.md describes it.
namespace farside::checkpoint {

/// An open file, whose errors name it.
class File {
 public:
  /// Empty if it does not exist and `flags` do not create it.
  static std::optional<File> open(const std::string& path, int flags);

  void read(std::uint64_t offset, std::span<std::byte> to) const;
  void write(std::uint64_t offset, Bytes from) const;
  void sync() const;
  [[nodiscard]] std::uint64_t size() const { return file_size(descriptor_); }
  /// Whether it begins as a checkpoint of any version does.
  [[nodiscard]] bool has_magic() const;

  [[noreturn]] void fail_damaged(const char* how) const;
  /// In quotes.
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  File(Fd descriptor, std::string name)
      : descriptor_(std::move(descriptor)), name_(std::move(name)) {}

  Fd descriptor_;
  std::string name_;
};

/// All of a file but the blocks' elements.
struct Directory {
  std::uint64_t label = 0;
  /// Random, to tell one save from another.
  std::uint64_t nonce = 0;
  std::vector<Item> items;
  /// For each item, the sum of `checksum_of` over all its elements.
  std::vector<std::uint64_t> checksums;
  /// The first rank's block of each item, then the second's, and so on.
  std::vector<Block> blocks;

  /// For `arguments` as the `ranks` of their team have them, with no checksums yet.
  static Directory plan(std::span<const Argument> arguments, int ranks);
  /// Throws unless it is whole, of this version, and its blocks lie in the file.
  static Directory read(const File& file);
  void write(const File& file) const;
};

/// The share of `patch`, whose elements are `data`, in its item's checksum. The sum does not depend
/// on how the item is cut into patches.
std::uint64_t checksum_of(const Item& item, const Patch& patch, Bytes data);

}  // namespace farside::checkpoint
