#pragma once

#include <span>
#include <vector>

#include "compat/gasnet/state.hpp"

// The client's table of handlers, which both interfaces share.
#pragma GCC visibility push(hidden)
namespace farside::gasnet {

/// A handler's parameters depend on whether its message is short, and to Farside a message with no
/// bytes is. So an empty medium or long message goes to this handler, with an `Empty` for payload.
inline constexpr int kEmptyHandler = 127;
struct Empty {
  void* address;
  std::uint32_t index;
  std::uint32_t is_long;
};

/// A request that stands for the medium reply of a VIS put's peer completion. Its argument is the
/// client's index.
inline constexpr int kPeerCompletionHandler = 126;

/// In the entry of a handler that `gasnet_attach` was given.
inline constexpr unsigned kAnyArguments = ~0U;

/// Collective, right after `join`. From then on a client may register handlers on its own.
void open_handler_table(const Job& job);

/// `table` with an index for each entry that has none. Throws for a bad table.
std::vector<gex_AM_Entry_t> assign_indexes(std::span<const gex_AM_Entry_t> table);
/// For the result of that.
void register_handlers(std::span<const gex_AM_Entry_t> table);

/// Runs the handlers of all messages that have arrived.
void handle_arrivals();

/// From now on messages are dropped, since what the client's handlers use may be gone.
void drop_client_handlers();

inline Token& token_of(gex_Token_t token) { return given(static_cast<Token*>(token), "the token"); }

}  // namespace farside::gasnet
#pragma GCC visibility pop
