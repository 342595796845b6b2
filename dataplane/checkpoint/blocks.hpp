#pragma once

#include <array>
#include <cstdint>
#include <farside/checkpoint.hpp>
#include <farside/core.hpp>
#include <functional>
#include <span>
#include <vector>

// What both kinds of checkpoint are made of: the block that one rank had of one array.
namespace farside::checkpoint {

using Extents = std::array<std::int64_t, kMaxArrayDimensions>;

/// Describes one of the saved arrays. It is stored in files as it is.
struct Item {
  detail::Element element;
  std::uint64_t dimensions = 0;
  Extents shape{};

  [[nodiscard]] Index index(const Extents& numbers) const {
    return Index(std::span(numbers).first(dimensions));
  }
  [[nodiscard]] Patch whole() const { return {index({}), index(shape)}; }
};

/// Describes a block, whose elements are dense and in row-major order. The same holds.
struct Block {
  Extents lower{};
  Extents upper{};
  /// In bytes from the start of the file or buffer.
  std::uint64_t offset = 0;

  [[nodiscard]] Patch patch(const Item& item) const {
    return {item.index(lower), item.index(upper)};
  }
  [[nodiscard]] std::uint64_t bytes(const Item& item) const {
    return patch(item).size() * item.element.bytes;
  }
};

/// An argument of a call, as this rank sees it.
struct Argument {
  /// Throws unless `team` has allocated it. `action` is for that.
  Argument(const Checkpointed& given, const Team& team, const char* action);

  [[nodiscard]] Block block_of(int member) const;

  Item item;
  Segment<std::byte> segment;
  std::shared_ptr<const Distribution> distribution;
  /// For a segment: where each member's part begins, and then where the last ends.
  std::vector<std::int64_t> bounds;
};

/// Throws unless the arguments have the shapes and types of `saved`.
void check_fit(std::span<const Argument> arguments, std::span<const Item> saved);

CheckpointContents contents_of(std::uint64_t label, std::span<const Item> items);

/// Empty if there is none.
Patch overlap_of(const Patch& one, const Patch& other);
/// How many elements come before `index` in a dense copy of `patch`.
std::uint64_t position_in(const Patch& patch, const Index& index);
/// Calls `visit(first, count)` for each piece of `part` that is contiguous in both patches.
void for_each_run(const Patch& part, const Patch& one, const Patch& other,
                  const std::function<void(const Index&, std::uint64_t)>& visit);

/// Runs `work`, which is not collective, and then throws on all members if it has on any.
void together(const Team& team, const std::function<void()>& work);

}  // namespace farside::checkpoint

/// Where a `Checkpoint` keeps its data. The calls are as there, and come after a barrier.
class farside::Checkpoint::Store {
 public:
  using Arguments = std::span<const checkpoint::Argument>;

  virtual ~Store() = default;
  virtual void save(const Team& team, Arguments arguments, std::uint64_t label) = 0;
  virtual std::optional<std::uint64_t> restore(const Team& team, Arguments arguments) = 0;
  virtual std::optional<CheckpointContents> contents(const Team& team) = 0;
};

namespace farside::checkpoint {

std::unique_ptr<Checkpoint::Store> make_memory_store(int copies);
std::unique_ptr<Checkpoint::Store> make_file_store(const std::string& path);

}  // namespace farside::checkpoint
