#pragma once

#include <farside/core/memory.hpp>
#include <farside/token.hpp>
#include <span>

// The core's active messages. `RawMessages` and `Token` say what they promise.
#pragma GCC visibility push(default)
namespace farside::core {

Status request_short(int rank, int handler, Arguments arguments);
Status request_medium(int rank, int handler, std::span<const std::byte> payload,
                      Arguments arguments);
/// Never waits and runs no handler. `sent` says whether the target had room.
Status try_request_medium(int rank, int handler, std::span<const std::byte> payload,
                          Arguments arguments, bool& sent);
/// `completion` is that of the payload's put.
Started request_long(const Place& to, int handler, std::span<const std::byte> payload,
                     Arguments arguments, Completion completion);

/// Runs the handlers of messages that have arrived. `ran` says whether there were any.
Status poll(bool& ran);

}  // namespace farside::core
#pragma GCC visibility pop
