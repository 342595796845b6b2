#pragma once

#include "compat/gasnet/ex/teams.hpp"
#include "compat/gasnet/sending.hpp"

#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// Where a GASNet-EX message goes, and how its sender learns that the source is free.
struct Route {
  /// Null for a request, which goes to `node` of the job.
  Token* token;
  gex_Event_t* lc_opt;
  gex_Rank_t node = 0;
  Ends ends = {};

  static Route of_request(gex_TM_t tm, gex_Rank_t rank, gex_Event_t* lc_opt = GEX_EVENT_NOW) {
    const auto [node, index] = location_of(tm, rank);
    return {nullptr,
            lc_opt,
            node,
            {static_cast<std::uint8_t>(member_or_pair_of(tm).endpoint->index),
             static_cast<std::uint8_t>(index)}};
  }
  static Route of_reply(gex_Token_t token, gex_Event_t* lc_opt = GEX_EVENT_NOW) {
    return {&token_of(token), lc_opt};
  }

  /// Throws for an `lc_opt` that such a message does not take.
  void check_local_completion() const;

  /// Whether a message with `flags` is to be left unsent. Its payload has `bytes`.
  [[nodiscard]] bool declines(gex_Flags_t flags, gex_Flags_t category, std::size_t bytes,
                              std::size_t arguments) const;

  /// Also sets the event that `lc_opt` names.
  Status send(const Message& message) const;
};

}  // namespace farside::gasnet
#pragma GCC visibility pop
