#pragma once

#include <cstdint>
#include <farside/detail/fast_path.hpp>
#include <farside/detail/transfer.hpp>
#include <optional>

#include "protocol/peer.hpp"

namespace farside {

/// What a record does to memory.
struct Access {
  /// For errors: `put`, `atomic`.
  const char* action;
  bool writes = false;
  /// An atomic's width, and an accumulate's type.
  std::uint32_t word_bytes = 0;
  std::optional<detail::NumberType> number = std::nullopt;
};

/// The memory of this rank that one kind of peer may reach.
class Grants {
 public:
  /// The memory that `source` knows as `segment`. Throws unless it may make that access.
  virtual const detail::Window& resolve(Peer& source, std::uint64_t segment,
                                        const Access& access) = 0;

 protected:
  ~Grants() = default;
};

enum class Copying {
  kFastest,
  /// For peers that cannot synchronise with the job: see kernels/untorn_copy.hpp.
  kUntorn,
};

/// Routes the records of puts, gets, atomics and accumulates. Each is checked whole before any of
/// it is applied. A response is always a copy, so it holds nothing that is written later.
void serve_memory(RecordRouter& router, Grants& grants, Copying copying);

}  // namespace farside
