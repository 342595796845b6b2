#include <farside/detail/fast_path.hpp>
#include <farside/distribution.hpp>

#include "array/geometry.hpp"
#include "base/failure.hpp"

namespace farside {
namespace {

/// No job has the memory for more, and below it no product of extents overflows.
constexpr std::uint64_t kMaxElements = std::uint64_t{1} << 60;

void check_shape(const Index& shape) {
  if (shape.size() == 0) fail(ErrorCode::kInvalidArgument, "an array needs a dimension");
  std::uint64_t elements = 1;
  for (std::size_t at = 0; at < shape.size(); ++at) {
    if (shape[at] < 0) {
      fail(ErrorCode::kInvalidArgument, "an array's shape ", describe(shape), " is negative");
    }
    elements = detail::saturated(elements, std::max<std::int64_t>(shape[at], 1));
  }
  if (elements > kMaxElements) {
    fail(ErrorCode::kTooLarge, "an array of shape ", describe(shape), " has over 2^60 elements");
  }
}

/// Gives each prime factor of `ranks`, the largest first, to the dimension whose blocks are
/// longest.
Index choose_grid(const Index& shape, Blocks blocks, int ranks) {
  Index grid = shape;
  for (std::size_t at = 0; at < grid.size(); ++at) grid[at] = 1;
  if (blocks != Blocks::kAutomatic) {
    grid[blocks == Blocks::kRows ? 0 : grid.size() - 1] = ranks;
    return grid;
  }
  std::vector<int> factors;
  for (int factor = 2; ranks > 1; ++factor) {
    for (; ranks % factor == 0; ranks /= factor) factors.push_back(factor);
  }
  for (auto factor = factors.rbegin(); factor != factors.rend(); ++factor) {
    std::size_t longest = 0;
    for (std::size_t at = 1; at < grid.size(); ++at) {
      if (shape[at] / grid[at] > shape[longest] / grid[longest]) longest = at;
    }
    grid[longest] *= *factor;
  }
  return grid;
}

/// The first blocks get one more where the extent does not divide.
std::vector<std::int64_t> even_bounds(std::int64_t extent, std::int64_t blocks) {
  std::vector<std::int64_t> bounds;
  for (std::int64_t block = 0; block <= blocks; ++block) {
    bounds.push_back(block * (extent / blocks) + std::min(block, extent % blocks));
  }
  return bounds;
}

std::vector<std::int64_t> given_bounds(std::int64_t extent, const std::vector<std::int64_t>& cuts,
                                       std::size_t dimension) {
  std::vector<std::int64_t> bounds{0};
  for (const std::int64_t cut : cuts) {
    if (cut <= bounds.back() || cut >= extent) {
      fail(ErrorCode::kInvalidArgument, "the cut at ", cut, " in dimension ", dimension,
           " must be above ", bounds.back(), " and below the extent, ", extent);
    }
    bounds.push_back(cut);
  }
  bounds.push_back(extent);
  return bounds;
}

}  // namespace

Distribution::Distribution(const Index& shape, const ArrayOptions& options, int ranks)
    : shape_(shape), ranks_(ranks) {
  check_shape(shape);
  if (ranks < 1) fail(ErrorCode::kInvalidArgument, "an array needs a rank to live on");
  if (options.cuts.empty()) {
    const Index blocks = choose_grid(shape, options.blocks, ranks);
    for (std::size_t at = 0; at < shape.size(); ++at)
      bounds_[at] = even_bounds(shape[at], blocks[at]);
    return;
  }
  if (options.cuts.size() != shape.size() || options.blocks != Blocks::kAutomatic) {
    fail(ErrorCode::kInvalidArgument, "an array of shape ", describe(shape),
         " takes either blocks or ", shape.size(), " lists of cuts, one for each dimension");
  }
  std::uint64_t blocks = 1;
  for (std::size_t at = 0; at < shape.size(); ++at) {
    bounds_[at] = given_bounds(shape[at], options.cuts[at], at);
    blocks = detail::saturated(blocks, options.cuts[at].size() + 1);
  }
  if (blocks > static_cast<std::uint64_t>(ranks)) {
    fail(ErrorCode::kInvalidArgument, "the cuts make ", blocks, " blocks, which is more than the ",
         ranks, " ranks");
  }
}

Index Distribution::grid() const noexcept {
  Index blocks = shape_;
  for (std::size_t at = 0; at < blocks.size(); ++at) blocks[at] = std::ssize(bounds_[at]) - 1;
  return blocks;
}

int Distribution::owner_of(const Index& index) const {
  check_index(*this, index, "owner_of");
  std::int64_t rank = 0;
  for (std::size_t at = 0; at < shape_.size(); ++at) {
    rank = rank * (std::ssize(bounds_[at]) - 1) + block_at(bounds_[at], index[at]);
  }
  return static_cast<int>(rank);
}

Patch Distribution::block_of(int rank) const {
  if (rank < 0 || rank >= ranks_) {
    fail(ErrorCode::kOutOfRange, "block_of names rank ", rank, ", but the array's ranks are 0 to ",
         ranks_ - 1);
  }
  Patch block{shape_, shape_};
  std::int64_t rest = rank;
  for (std::size_t at = shape_.size(); at-- != 0;) {
    const std::int64_t blocks = std::ssize(bounds_[at]) - 1;
    block.lower[at] = bounds_[at][rest % blocks];
    block.upper[at] = bounds_[at][rest % blocks + 1];
    rest /= blocks;
  }
  return rest == 0 ? block : Patch{shape_, shape_};
}

std::vector<int> Distribution::owners_of(const Patch& patch) const {
  check_patch(*this, patch, "owners_of");
  std::vector<int> owners;
  for_each_owner(*this, patch, [&](int rank, const Patch& /*block*/, const Patch& /*overlap*/) {
    owners.push_back(rank);
  });
  return owners;
}

}  // namespace farside
