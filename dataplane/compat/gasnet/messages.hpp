#pragma once

#include <gasnet.h>

#include <span>
#include <vector>

namespace farside::gasnet {

/// `table` with an index for each entry that has none. Throws for a bad table.
std::vector<gasnet_handlerentry_t> assign_indexes(std::span<const gasnet_handlerentry_t> table);

/// Collective, and a barrier. The nodes' tables may differ.
void register_client_handlers(std::span<const gasnet_handlerentry_t> table);

/// Runs the handlers of all messages that have arrived.
void handle_arrivals();

/// From now on messages are dropped, since what the client's handlers use may be gone.
void drop_client_handlers();

}  // namespace farside::gasnet
