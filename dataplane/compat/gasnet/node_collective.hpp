#pragma once

#include <span>

#include "compat/gasnet/images.hpp"

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

enum class CollectiveKind { kBroadcast = 1, kScatter, kGather, kGatherAll, kExchange, kReduce };

/// A client's function, as one reduction uses it.
struct Combiner {
  gasnet_coll_fn_entry_t entry{};
  std::size_t element_bytes = 0;
  int argument = 0;
};

/// What all images give alike.
struct Collective {
  CollectiveKind kind;
  std::size_t root;
  /// Of one image's block.
  std::size_t bytes;
  Combiner combiner;
};

/// Moves the data for all of this node's images, whose buffers are in `parts`.
void run_collective(const Team& team, const Images& images, const Collective& call,
                    std::span<const Contribution> parts);

}  // namespace farside::gasnet
#pragma GCC visibility pop
