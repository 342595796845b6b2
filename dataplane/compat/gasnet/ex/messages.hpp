#pragma once

#include "compat/gasnet/sending.hpp"

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// Where a GASNet-EX message with a payload goes, and how.
struct Route {
  /// Null for a request, which goes to `node` of the job.
  Token* token;
  gex_Rank_t node;
  bool is_long;
  gex_Event_t* lc_opt;

  /// Throws for an `lc_opt` that such a message does not take.
  void check_local_completion() const;

  /// Whether a message with `flags` is to be left unsent. `bytes` is its payload's size.
  [[nodiscard]] bool declines(gex_Flags_t flags, std::size_t bytes, std::size_t arguments) const;

  /// Also sets the event that `lc_opt` names.
  Status send(const Message& message) const;
};

}  // namespace farside::gasnet
#pragma GCC visibility pop
