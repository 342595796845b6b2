#pragma once

#include <farside/array.hpp>
#include <span>

#include "rma/layout_memory.hpp"

namespace farside {

/// Turns calls on an array into one strided or vector transfer for each owner. Those to other hosts
/// start first, so that they run while this rank copies what is local.
class ArrayAccess {
 public:
  ArrayAccess(const ProgressEngine& engine, RemoteMemory& memory, LayoutMemory& layouts)
      : placement_(engine.placement()),
        network_(engine.network()),
        memory_(memory),
        layouts_(layouts) {}

  /// Blocks unless it is given `requests`.
  void transfer_patch(const detail::ArrayHandle& array, const Patch& patch,
                      const detail::Transfer& transfer, const Index& buffer_shape,
                      Requests* requests);
  void transfer_slices(const detail::ArrayHandle& array, std::span<const detail::Slice> slices,
                       const detail::Transfer& transfer, Requests* requests);
  void transfer_elements(const detail::ArrayHandle& array, std::span<const Index> indexes,
                         const detail::Transfer& transfer);

 private:
  using Strides = std::array<std::uint64_t, kMaxArrayDimensions>;

  /// Every `steps`th element of a checked patch, from its lower corner on. Without `Stepped`
  /// they are all 1, and cost nothing.
  template <bool Stepped>
  void transfer_steps(const detail::ArrayHandle& array, const Patch& patch, const Strides& steps,
                      const Strides& local, const detail::Transfer& transfer, Requests* requests);

  [[nodiscard]] bool is_local(std::uint64_t key, int rank) const {
    return placement_.local_index(detail::job_rank_in(key, rank)) >= 0;
  }

  /// `for_owners(on_node, start)` calls `start(rank, offset, transfer, layout)` for each owner that
  /// shares memory with this rank, or for each that does not.
  template <class ForOwners>
  void run(std::uint64_t key, Requests* requests, const ForOwners& for_owners);

  const Placement& placement_;
  Network* network_;
  RemoteMemory& memory_;
  LayoutMemory& layouts_;
};

}  // namespace farside
