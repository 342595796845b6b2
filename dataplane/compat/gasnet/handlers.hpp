#pragma once

#include <span>
#include <vector>

#include "compat/gasnet/state.hpp"

// The client's table of handlers, which both interfaces share.
#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// A message's two endpoints, as one of its ends sees them.
struct Ends {
  std::uint8_t local = 0;
  std::uint8_t remote = 0;

  [[nodiscard]] bool are_primordial() const { return (local | remote) == 0; }
};

/// Most messages go straight to the index of the client's handler. The rest go to this one, with a
/// `Wrapping` as one more argument: those of other endpoints, a VIS put's peer completion, and a
/// medium or long one with no bytes, which to Farside would be a short one.
inline constexpr int kWrappedHandler = 127;
struct Wrapping {
  gex_AM_Index_t index;
  /// Those of a handler's entry that say what the message is, and `kEmpty`.
  std::uint8_t flags;
  /// As its receiver sees them.
  Ends ends;

  /// The payload is only the address that the handler gets.
  static constexpr std::uint8_t kEmpty = 0x80;
};

/// That of any message, wrapped or not.
Wrapping wrapping_of(const Token& token);

/// In the entry of a handler that `gasnet_attach` was given.
inline constexpr unsigned kAnyArguments = ~0U;

/// Collective, right after `join`. From then on a client may register handlers on its own.
void open_handler_table(const Job& job);

/// `table` with an index for each entry that has none. Throws for a bad table.
std::vector<gex_AM_Entry_t> assign_indexes(gex_EP_Index_t endpoint,
                                           std::span<const gex_AM_Entry_t> table);
/// For the result of that.
void register_handlers(gex_EP_Index_t endpoint, std::span<const gex_AM_Entry_t> table);

/// Runs the handlers of all messages that have arrived.
void handle_arrivals();

/// From now on messages are dropped, since what the client's handlers use may be gone.
void drop_client_handlers();

inline Token& token_of(gex_Token_t token) { return given(static_cast<Token*>(token), "the token"); }

}  // namespace farside::gasnet
#pragma GCC visibility pop
