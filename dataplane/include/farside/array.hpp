#pragma once

#include <algorithm>
#include <farside/detail/element_type.hpp>
#include <farside/detail/function_ref.hpp>
#include <farside/detail/transfer.hpp>
#include <farside/distribution.hpp>
#include <farside/request.hpp>
#include <farside/segment.hpp>
#include <farside/transfers.hpp>
#include <memory>
#include <span>
#include <vector>

#pragma GCC visibility push(default)
namespace farside {

/// The requests of one call that went to several ranks.
class [[nodiscard]] Requests {
 public:
  void add(Request request) { requests_.push_back(request); }
  [[nodiscard]] std::span<const Request> each() const noexcept { return requests_; }

  [[nodiscard]] bool test() const {
    return std::all_of(requests_.begin(), requests_.end(),
                       [](const Request& request) { return request.test(); });
  }
  void wait() const {
    for (const Request& request : requests_) request.wait();
  }

 private:
  std::vector<Request> requests_;
};

/// A rank's own block of an array, for plain loads and stores.
template <class T>
struct LocalBlock {
  Patch patch;
  std::span<T> elements;

  /// Takes the array's own indexes, which must be inside `patch`; they are not checked.
  template <std::integral... Indexes>
  T& operator()(Indexes... indexes) const noexcept {
    std::int64_t position = 0;
    std::size_t dimension = 0;
    ((position = position * patch.extent(dimension) + static_cast<std::int64_t>(indexes) -
                 patch.lower[dimension],
      ++dimension),
     ...);
    return elements[static_cast<std::size_t>(position)];
  }
};

namespace detail {

struct ArrayHandle {
  std::uint64_t key = 0;
  std::shared_ptr<const Distribution> distribution;
  /// This rank's place in the array's team.
  int rank = 0;
};

ArrayHandle allocate_array(std::uint64_t team, const Index& shape, const ArrayOptions& options,
                           Element element);
const Distribution& distribution_of(const ArrayHandle& array);
/// Blocks unless it is given `requests`.
void transfer_patch(const ArrayHandle& array, const Patch& patch, const Transfer& transfer,
                    const Index& buffer_shape, Requests* requests = nullptr);
/// Every `step`th index of one dimension, and how many elements apart they are in the buffer.
struct Slice {
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
  std::uint64_t local_stride = 0;
};
/// `transfer_patch` with a slice for each dimension.
void transfer_slices(const ArrayHandle& array, std::span<const Slice> slices,
                     const Transfer& transfer, Requests* requests = nullptr);
void transfer_elements(const ArrayHandle& array, std::span<const Index> indexes,
                       const Transfer& transfer);
/// Runs `work` between two barriers of the segment's team.
void between_barriers(std::uint64_t segment, const char* action, FunctionRef<void()> work);

}  // namespace detail

/// A handle to an array of 1 to 4 dimensions that is spread in blocks over a team's ranks;
/// `Team::allocate_array` makes one. The handle owns none of its memory and may be copied.
///
/// Calls on a patch go to all its owners at once, which take no part, and complete as those of
/// `LayoutTransfers` do. The buffer holds the patch in row-major order. With a `buffer_shape` it is
/// instead a larger row-major array that has the patch in the corner where the buffer begins.
/// A bad patch or a buffer that is too small throws before a byte moves.
template <class T>
class Array {
  using How = Accumulation<T>;

 public:
  Array() = default;
  explicit Array(detail::ArrayHandle handle) noexcept : handle_(std::move(handle)) {}

  [[nodiscard]] const Distribution& distribution() const { return distribution_of(handle_); }
  [[nodiscard]] const Index& shape() const { return distribution().shape(); }
  [[nodiscard]] int owner_of(const Index& index) const { return distribution().owner_of(index); }
  [[nodiscard]] Patch block_of(int rank) const { return distribution().block_of(rank); }
  /// The patch that is all of it.
  [[nodiscard]] Patch whole() const {
    Patch all{shape(), shape()};
    for (std::size_t dimension = 0; dimension < all.lower.size(); ++dimension) {
      all.lower[dimension] = 0;
    }
    return all;
  }

  [[nodiscard]] LocalBlock<T> local() const { return {block_of(handle_.rank), segment().local()}; }
  /// The segment that holds the blocks.
  [[nodiscard]] Segment<T> segment() const noexcept { return Segment<T>(handle_.key); }
  [[nodiscard]] std::uint64_t key() const noexcept { return handle_.key; }
  [[nodiscard]] const detail::ArrayHandle& handle() const noexcept { return handle_; }

  /// Collective: after all earlier writes, and before all later calls, sets every element.
  void fill(const T& value) const {
    const std::span<T> own = segment().local();
    detail::between_barriers(key(), "fill", [&] { std::fill(own.begin(), own.end(), value); });
  }

  void get(const Patch& patch, std::span<T> to, const Index& buffer_shape = {}) const {
    transfer_patch(handle_, patch, detail::get_of(to), buffer_shape);
  }
  Requests get_async(const Patch& patch, std::span<T> to, const Index& buffer_shape = {}) const {
    return start(patch, detail::get_of(to), buffer_shape);
  }

  void put(const Patch& patch, std::span<const T> from, const Index& buffer_shape = {}) const {
    transfer_patch(handle_, patch, detail::put_of(from), buffer_shape);
  }
  Requests put_async(const Patch& patch, std::span<const T> from,
                     const Index& buffer_shape = {}) const {
    return start(patch, detail::put_of(from), buffer_shape);
  }

  void accumulate(const Patch& patch, std::span<const T> from, const How& how = {},
                  const Index& buffer_shape = {}) const {
    transfer_patch(handle_, patch, detail::accumulate_of(from, how), buffer_shape);
  }
  Requests accumulate_async(const Patch& patch, std::span<const T> from, const How& how = {},
                            const Index& buffer_shape = {}) const {
    return start(patch, detail::accumulate_of(from, how), buffer_shape);
  }

  void get_accumulate(const Patch& patch, std::span<const T> from, std::span<T> earlier,
                      const How& how = {}, const Index& buffer_shape = {}) const {
    transfer_patch(handle_, patch, detail::get_accumulate_of(from, earlier, how), buffer_shape);
  }
  Requests get_accumulate_async(const Patch& patch, std::span<const T> from, std::span<T> earlier,
                                const How& how = {}, const Index& buffer_shape = {}) const {
    return start(patch, detail::get_accumulate_of(from, earlier, how), buffer_shape);
  }

  /// Element `indexes[i]` goes to, or comes from, place `i` of the buffer. Where an index repeats,
  /// the last value wins or the values add up.
  void gather(std::span<const Index> indexes, std::span<T> to) const {
    transfer_elements(handle_, indexes, detail::get_of(to));
  }
  void scatter(std::span<const Index> indexes, std::span<const T> from) const {
    transfer_elements(handle_, indexes, detail::put_of(from));
  }
  void scatter_accumulate(std::span<const Index> indexes, std::span<const T> from,
                          const How& how = {}) const {
    transfer_elements(handle_, indexes, detail::accumulate_of(from, how));
  }

 private:
  Requests start(const Patch& patch, const detail::Transfer& transfer,
                 const Index& buffer_shape) const {
    Requests requests;
    transfer_patch(handle_, patch, transfer, buffer_shape, &requests);
    return requests;
  }

  detail::ArrayHandle handle_;
};

}  // namespace farside
#pragma GCC visibility pop
